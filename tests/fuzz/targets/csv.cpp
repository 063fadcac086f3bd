#include "jacana/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/io/encoding.hpp"
#include "tests/fuzz/target.hpp"

namespace jacana::fuzz {
namespace {

constexpr const char* table_path = "a.csv";

void check_round_trip(const std::vector<double>& values) {
  std::string text = "zero,x\n0,0\n";
  for (const double value : values) text += fmt::format("0,{}\n", value);
  write_file(table_path, text);
  const std::vector<double> back = CsvTable(table_path).column("x").to_vector<double>();
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  require(std::ranges::equal(values, std::span(back).subspan(1), same), "numbers survive a round trip");
}

/// Gives the last column that holds numbers throughout.
std::vector<double> checked_columns(const CsvTable& table) {
  const std::vector<std::size_t>& lines = table.lines();
  require(std::ranges::adjacent_find(lines, std::greater_equal()) == lines.end(), "rows are in order");
  for (const std::string& name : table.names()) {
    require(is_utf8(name), "a name is UTF-8");
    if (std::ranges::count(table.names(), name) == 1)
      require(table.find(name) == name, "a name finds itself");
  }
  succeeds([&] { table.find("flow_rate"); });
  std::vector<double> values;
  Strings numeric;
  succeeds([&] { numeric = table.numeric_names(); });
  for (const std::string& name : numeric) {
    if (succeeds([&] { values = table.column(name).to_vector<double>(); }))
      require(values.size() == lines.size(), "a column has a value for each row");
  }
  return values;
}

bool reads_table(const std::string& input) {
  write_file(table_path, input);
  constexpr std::string_view delimiters = ",;|: \t";
  const CsvOptions chosen{std::string(1, delimiters[input.size() % 6]), input.size() % 12 < 6 ? "." : ",",
                          "windows-1252", input.size() % 5 < 3, input.size() % 7 / 2};
  succeeds([&] { checked_columns(CsvTable(table_path, chosen)); });
  std::optional<CsvTable> table;
  if (!succeeds([&] { table.emplace(table_path); })) return false;
  check_round_trip(checked_columns(*table));
  return true;
}

Strings csv_seeds() {
  return {
      "x,y\n1,2.5\n3,-4e-3\n",
      "\xEF\xBB\xBFTitle\r\n# note\r\nt (s);Flow Rate [l]\r\n[s];[l]\r\n1,5;1.234,5\r\n2,5;NA\r\n\r\nEnd\r\n",
      "\"a \"\"b\"\"\",\"c,\nd\",label\n\"1,234.5\",1.5D+03,one\n\u22121,#N/A,\"two\"\n",
      "# t (s) height (m)\n 0  1.0\n 1\t2.0\n",
      "\"x\" \"y\"\n\"1\" 2 3\n\"2\" 4 5\nEND\n",
      "Bench\nAverages: 8\n>>>Begin<<<\n#1\t2\n#2\t4\n",
      "Rate,5\nGain,2\nms,V\n1,2\n3,4\n",
      "name|2020|2021\n---|---|---\n1|1'000|2 000\n2|3|4\n",
      "kind\tp\tq\ns\tm/s\tK\na\t1\t5\nb\t2\t6\nc\t3\t7\nd\t4\t8\ne\t90\t1\n",
      "Dur\xE9\x65;\xB5\n1;2\n\x1A",
      io::converted("\u03b8\tx\r\n1\t2\r\n", "UTF-8", "UTF-16").value(),
  };
}

void mutate_csv(std::string& input, Mutator& mutator) {
  if (!mutator.one_in(6)) return mutator.change_text(input);
  const Strings lines = split(input, "\n");
  input.insert(input.rfind('\n', mutator.below(input.size() + 1)) + 1, mutator.pick(lines) + "\n");
}

}  // namespace

constinit const Target csv_target = {
    .name = "csv",
    .accepts = reads_table,
    .seeds = csv_seeds,
    .words =
        [] {
          return split(
              ",~;~\t~|~\"~\"\"~\n~\r~\n\n~#~####~#DIV/0!~NaN~inf~N/"
              "A~\u2013~\u2212~\u00A0~\u202F~\u2019~\uFEFF~"
              ".000~,000~e5~D-2~Total~mean:~Summe~(s)~[m]~/ Hz~km/h~m^2~\u00b0C~1/s~---~FlowRate~fl\u00f6w "
              "rate~"
              "\xF4\x90\x80\x80~\xED\xA0\x80",
              "~");
        },
    .mutate = mutate_csv,
};

}  // namespace jacana::fuzz
