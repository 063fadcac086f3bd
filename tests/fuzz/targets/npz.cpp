#include "tests/fuzz/targets/tensor_files.hpp"

// The records are those of PKWARE's APPNOTE.TXT, section 4.3.
namespace jacana::fuzz {
namespace {

struct Member {
  std::string name;
  std::string bytes;
};

struct Packing {
  bool deflate = false;  ///< As one block of plain bytes, which `members_of` can read again.
  bool zip64 = false;
  bool utf8 = false;
};

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 == 1 ? 0xEDB8'8320 : 0);
  }
  return ~crc;
}

/// Each is a value and its width.
std::string fields(std::initializer_list<std::pair<std::uint64_t, std::size_t>> numbers) {
  std::string bytes;
  for (const auto& [value, width] : numbers) bytes += number_bytes(value, width);
  return bytes;
}

std::string end_records(std::uint64_t count, std::uint64_t size, std::uint64_t start, bool zip64) {
  std::string end = "PK\5\6" + fields({{0, 4}, {count, 2}, {count, 2}, {size, 4}, {start, 4}, {0, 2}});
  if (!zip64) return end;
  return "PK\6\6" +
         fields({{44, 8}, {45, 2}, {45, 2}, {0, 8}, {count, 8}, {count, 8}, {size, 8}, {start, 8}}) +
         "PK\6\7" + fields({{0, 4}, {start + size, 8}, {1, 4}}) + end;
}

std::string archive_of(const std::vector<Member>& members, Packing packing) {
  std::string body;
  std::string contents;
  for (const auto& [name, bytes] : members) {
    const std::uint64_t size = bytes.size();
    const std::string data = (packing.deflate ? fields({{1, 1}, {size, 2}, {~size, 2}}) : "") + bytes;
    const std::string common = fields(
        {{45, 2}, {packing.utf8 ? 0x800 : 0, 2}, {packing.deflate ? 8 : 0, 2}, {0, 4}, {crc32(bytes), 4}});
    const auto listed = [&](std::uint64_t value) { return packing.zip64 ? ~0U : value; };
    const std::string extra =
        packing.zip64 ? fields({{1, 2}, {24, 2}, {size, 8}, {data.size(), 8}, {body.size(), 8}}) : "";
    contents += "PK\1\2" + number_bytes(45, 2) + common;
    contents += fields({{listed(data.size()), 4}, {listed(size), 4}, {name.size(), 2}, {extra.size(), 2}});
    contents += fields({{0, 6}, {0, 4}, {listed(body.size()), 4}}) + name + extra;
    body += "PK\3\4" + common + fields({{data.size(), 4}, {size, 4}, {name.size(), 2}, {0, 2}}) + name + data;
  }
  return body + contents + end_records(members.size(), contents.size(), body.size(), packing.zip64);
}

std::vector<Member> members_of(std::string_view archive) {
  const auto take = [&](std::size_t count) {
    const std::string bytes(archive.substr(0, count));
    archive.remove_prefix(bytes.size());
    return bytes;
  };
  std::vector<Member> members;
  while (archive.starts_with("PK\3\4")) {
    const std::string header = take(30);
    const std::string name = take(number_at(header, 26, 2));
    take(number_at(header, 28, 2));
    members.push_back({name, take(number_at(header, 18, 4))});
    if (number_at(header, 8, 2) != 0) members.back().bytes.erase(0, 5);
  }
  return members;
}

void mutate_npz(std::string& input, Mutator& mutator) {
  std::vector<Member> members = members_of(input);
  if (members.empty() || mutator.one_in(2)) {
    // An edit that keeps the length leaves the offsets right.
    const std::size_t at = mutator.below(input.size() + 1);
    std::string part = input.substr(at, 8);
    const std::size_t size = part.size();
    mutator.change_bytes(part);
    if (!mutator.one_in(8)) part.resize(size);
    input.replace(at, size, part);
    return;
  }
  switch (mutator.below(6)) {
    case 0: members.push_back(Member(mutator.pick(members))); [[fallthrough]];
    case 1: mutator.change_text(members.back().name); break;
    case 2: members.pop_back(); break;
    default: npy_target.mutate(mutator.pick(members).bytes, mutator);
  }
  input = archive_of(members, {mutator.one_in(2), mutator.one_in(2), mutator.one_in(2)});
}

Strings npz_seeds() {
  const NamedTensors tensors = sample_tensors();
  const NamedTensors few = {*tensors.begin(), *tensors.rbegin()};
  const Strings arrays = npy_target.seeds();
  const std::vector<Member> members = {{"folder/", ""}, {"\u00e9.npy", arrays.back()}, {"bare", arrays[1]}};
  return {saved("a.npz", {}), saved("a.npz", few), saved("a.npz", few, {.compress = true}),
          archive_of(members, {}), archive_of(members, {.deflate = true, .zip64 = true, .utf8 = true})};
}

}  // namespace

constinit const Target npz_target = {
    .name = "npz",
    .accepts = [](const std::string& input) { return loads("a.npz", input); },
    .seeds = npz_seeds,
    .words =
        [] {
          Strings words = npy_target.words();
          words.insert(words.end(), {".npy", "/", "\u00e9", "\xED\xA0\x80", "\xC0\x80", "\xFF", "PK\5\6"});
          return words;
        },
    .mutate = mutate_npz,
};

}  // namespace jacana::fuzz
