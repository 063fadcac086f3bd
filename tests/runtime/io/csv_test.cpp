#include "jacana/csv.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "tests/support/catch.hpp"

namespace jacana {
namespace {

using namespace std::string_literals;
using Numbers = std::vector<double>;

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& bytes)
      : path_(std::filesystem::temp_directory_path() / fmt::format("jacana-{}.csv", getpid())) {
    std::ofstream(path_, std::ios::binary) << bytes;
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::filesystem::remove(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

CsvTable table_of(const std::string& bytes, const CsvOptions& options = {}) {
  return CsvTable(TemporaryFile(bytes).path(), options);
}

std::string refusal_of(const std::string& bytes) {
  try {
    load_csv(TemporaryFile(bytes).path());
  } catch (const ValueError& error) {
    return error.what();
  }
  return "it was read";
}

std::string as_utf16(std::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char letter : ascii) bytes += {letter, '\0'};
  return bytes;
}

TEST_CASE("one table reads the same however it was saved", "[csv]") {
  const std::string text = GENERATE(values<std::string>({
      "x,y\n1.5,-2\n3,1250\n",
      "x,y\r\n1.5,-2\r\n3,1250",
      "x, y\n1.5, -2\n3, 1250\n",
      "x,y\r1.5,-2\r3,1250\r",
      "\xEF\xBB\xBFx,y\n1.5,-2\n3,1250\n",
      as_utf16("x\ty\r\n1.5\t-2\r\n3\t1250\r\n"),
      "x;y\n1,5;-2\n3;1.250,0\n",
      "sep=;\nx;y\n1,5;-2\n3;1 250\n",
      "x|y\n1.5|-2\n3|1'250\n",
      "  x    y\n1.5   -2\n  3 1250\n",
      "\"x\",\"y\"\n\"1.5\",\"-2\"\n\"3\",\"1,250.00\"\n",
      "x , y\n +1.5 , \u22122\n3. , 1.25D+03\n",
      "Run 7\nSamples,2\n\nx,y\n[s],[m]\n1.5,-2\n,\n3,1250\n\nMeasured twice\n",
      "# x,y\n1.5,-2\n# skipped,9\n3,1250\n",
      "x,y,\n1.5,-2,\nx,y,\n3,1250,\n",
      "note,x,y\n\"a, \"\"b\"\"\nc\",1.5,-2\ncaf\xE9,3,1250\n",
      "x,y\nms,km/h\n1.5,-2\n3,1250\n",
      "Instrument,ABC\nRate,5\nx,y\n1.5,-2\n3,1250\n",
      "Instrument,ABC\nYear,2020\n\nx,y\ns,-\n1.5,-2\n3,1250\n",
      "x y\tz\n1.5 -2\ta\n3 1250\tb\n",
      "x,y\nseconds,m/s^2\n1.5,-2\n3,1250\n",
      "x   y\n--- ---\n1.5 -2\n3 1250\n",
      "| x | y |\n|---|---:|\n| 1.5 | -2 |\n| 3 | 1250 |\n",
      "#######\n#NOTE! 2 rows\nx,y\n1.5,-2\n####,\n3,1250\n",
      ",x,y\n0,1.5,-2\n1,3,1250\n",
  }));
  CAPTURE(text);
  const std::vector<Column> columns = load_csv(TemporaryFile(text).path());
  REQUIRE(columns.size() == 2);
  CHECK(columns[0].name == "x");
  CHECK(columns[1].name == "y");
  CHECK(columns[0].values.to_vector<double>() == Numbers{1.5, 3});
  CHECK(columns[1].values.to_vector<double>() == Numbers{-2, 1250});
}

TEST_CASE("printed doubles come back with all their bits", "[csv]") {
  std::mt19937_64 random(1);
  Numbers numbers;
  std::string text = "x,y\n";
  for (int row = 0; row < 2000; ++row) {
    numbers.push_back(
        std::ldexp(std::normal_distribution()(random), static_cast<int>(random() % 2000) - 1000));
    text += fmt::format("{},{}\n", row, numbers.back());
  }
  CHECK(table_of(text).column("y").to_vector<double>() == numbers);
}

TEST_CASE("a comma before a space is a delimiter, not a decimal mark", "[csv]") {
  CHECK(table_of("x, y\n1, 2.5\n3, 4.5\n").column("x").to_vector<double>() == Numbers{1, 3});
}

TEST_CASE("spaces within names and labels shift no column", "[csv]") {
  const std::string text = GENERATE("y (m)\tlab\tx (s)\n1\tA B 22\t3\n", "y (m)  x [s] \n1  3\n");
  CHECK(table_of(text).column("x").item() == 3);
}

TEST_CASE("columns after the first may be named by numbers", "[csv]") {
  CHECK(table_of("x,2020\n1,2\n3,4\n").column("2020").to_vector<double>() == Numbers{2, 4});
}

TEST_CASE("names that look like units, and labels that look like settings, are kept", "[csv]") {
  CHECK(table_of("Run 7\ns,V\n1,2\n").names() == std::vector<std::string>{"s", "V"});
  CHECK(table_of("name,y\na,1\nb,NA\n7,3\n").lines().size() == 3);
  CHECK(table_of("name,y\na,1\nname,y\n7,3\n").lines().size() == 2);
}

TEST_CASE("a missing cell is NaN, and rows know their lines", "[csv]") {
  const CsvTable table = table_of(GENERATE("x,y\n1,\n\n2,#N/A\n3,4\n", "y;x\n\u2013;1\n\n#NV;2\n4;3\n"));
  const Numbers y = table.column("y").to_vector<double>();
  CHECK((std::isnan(y[0]) && std::isnan(y[1]) && y[2] == 4));
  CHECK(table.lines() == std::vector<std::size_t>{2, 4, 5});
}

TEST_CASE("a first row whose numbers are all missing is no header", "[csv]") {
  const std::string text = GENERATE("day,y\n2024-01-01,NA\n2024-01-02,4\n", "# id,y\na,NaN\nb,4\n",
                                    "id,y,group\na,,u\nb,4,v\n", "Run;7;May\nid;y;z\n\na;-;-\nb;4;0,5\n");
  CAPTURE(text);
  const Numbers y = table_of(text).column("y").to_vector<double>();
  REQUIRE(y.size() == 2);
  CHECK((std::isnan(y[0]) && y[1] == 4));
}

TEST_CASE("a comment does not displace a header whose first column has no name", "[csv]") {
  CHECK(table_of("# exported, v2\n,label\n0,a\n1,b\n").lines() == std::vector<std::size_t>{3, 4});
}

TEST_CASE("a column may be named after sodium", "[csv]") {
  CHECK(table_of("Lab,North\n\nsample,Na\na,4\n").column("Na").item() == 4);
}

TEST_CASE("numbers beyond float64 round to zero or infinity", "[csv]") {
  CHECK(table_of("x,y\n1,1e-400\n2,-1e999\n").column("y").to_vector<double>() == Numbers{0, -HUGE_VAL});
}

TEST_CASE("a mark that can be read in two ways needs the option", "[csv]") {
  const std::string text = "x;y\n1;1.250\n";
  CHECK(refusal_of(text).find("line 2: the mark in '1.250'") != std::string::npos);
  CHECK(table_of(text, {.decimal = "."}).column("y").item() == 1.25);
  CHECK(table_of(text, {.decimal = ","}).column("y").item() == 1250);
}

TEST_CASE("a date or a list in another column does not turn fractions into thousands", "[csv]") {
  const auto [text, mark] = GENERATE(table<std::string, std::string>({
      {"x,y,wells\n1.000,2.125,\"1,2\"\n", "."},
      {"x\ty\twells\n1.000\t2.125\t1,2\n", "."},
      {"x;y;day\n1,000;2,125;24.12\n", ","},
  }));
  CHECK(refusal_of(text).find("line 2: the mark in") != std::string::npos);
  CHECK(table_of(text, {.decimal = mark}).column("y").item() == 2.125);
}

TEST_CASE("other cells settle a mark, and one in an unused column does not matter", "[csv]") {
  CHECK(table_of("x;y;z\n1.000;2.125;0,5\n").column("y").item() == 2125);
  CHECK(table_of("x\ty\tz\n1,000\t2,125\t0.5\n7\t950\t1\n").column("y").to_vector<double>() ==
        Numbers{2125, 950});
  CHECK(table_of("part;y\n1.250;3\n").column("y").item() == 3);
}

TEST_CASE("rows of data that resemble totals are kept", "[csv]") {
  const std::string text = GENERATE("x,y\n1,2\n2,4\n3,6\n4,8\n5,10\n", "x,y\n1,1\n2,2\n4,4\n8,8\n15,15\n",
                                    "y,rating\n1,average\n3,good\n2,poor\n2,good\n2,average\n",
                                    "state,y\nNY,1\nCA,3\nTX,2\nSumatra,2\nSD,2\n");
  CHECK(table_of(text).lines().size() == 5);
}

TEST_CASE("a tab may be named", "[csv]") {
  CHECK(table_of("x\ty\n1\t2\n", {.delimiter = GENERATE("tab", "\\t")}).column("y").item() == 2);
}

TEST_CASE("a file that cannot be read rightly is refused with its cause", "[csv]") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"", "has no table"},

      {"PK\x03\x04\0\0"s, "not a text file"},

      {"x,y\n1,2\n3,4\n5,6,7\n", "line 4: '5,6,7' has 3 cells"},
      {"x,y\n1,2\n3,4O\n", "line 3: '4O' in column 'y'"},
      {"x,y\n1,2\n3,\"4\n", "line 3: '\"4' in column 'y'"},
      {"x,y\n1,2\n3," + std::string(59, 'a') + "\u00e9b\n", "a\u00e9...' in column"},
      {"x,x\n1,2\n", "2 columns are named 'x'"},
      {"x,y\n1,2\n3,4\nTotal,6\n", "line 4: 'Total,6' looks like a row of totals"},
      {"id,x,y\na,1,2\nb,2,5\nc,4,6\n\nAvg.,2.33,4.33\nSD,1.5,2.1\n",
       "line 6: 'Avg.,2.33,4.33' looks like a row of totals"},
      {"x;y;note\n1;2,5;\n2;5;\n3;7,5;Summe\n", "line 4: '3;7,5;Summe' looks like a row of totals"},
      {"id,x,y\nTotal,3,7\na,1,2\nb,2,5\n", "line 2: 'Total,3,7' looks like a row of totals"},

      {"x,y\n1,2\n#WERT!,3\n", "line 3: '#WERT!' in column 'x'"},
      {"x,y\n1,2\n#####,3\n", "line 3: '#####' in column 'x'"},
      {"x,y\n1,2\n\nu,v\n3,4\n", "line 4: 'u,v' starts a second table"},
  }));
  const std::string refusal = refusal_of(text);
  CAPTURE(text, refusal);
  CHECK(refusal.find(cause) != std::string::npos);
}

TEST_CASE("rows may be taken by their labels", "[csv]") {
  const CsvTable table = table_of("id,y\n\"a \"\"b\"\"\",1\nc,redo\nd,3\n");
  CHECK(table.labels("id") == std::vector<std::string>{"a \"b\"", "c", "d"});
  CHECK(table.take({2, 0}).column("y").to_vector<double>() == Numbers{3, 1});
  CHECK(table.take({1, 2}).take({1}).lines() == std::vector<std::size_t>{4});
  CHECK_THROWS_AS(table.take({3}), IndexError);
}

TEST_CASE("only the columns that are asked for must hold numbers", "[csv]") {
  const CsvTable table = table_of("x,remark\n1,5\n2,redo\n");
  CHECK(table.column("x").to_vector<double>() == Numbers{1, 2});
  CHECK_THROWS_AS(table.column("remark"), ValueError);
  CHECK_THROWS_AS(table.column("z"), ValueError);
}

}  // namespace
}  // namespace jacana
