#include "jacana/files.hpp"

#include "tools/table/classes/stateful.hpp"
#include "tools/table/host_lock.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

TrainingState state_in(const Argument& argument, int depth);

/// For the fields of a model that training does not change, such as a name or a rate of dropout.
bool is_constant(std::string_view function, const Value& field) {
  bool constant = true;
  map_leaves(field, [&](const Value& leaf) {
    check_hides_no_variable(function, leaf);
    constant = constant && !leaf.instance() && (leaf.is_number() || is_setting(leaf));
    return leaf;
  });
  return constant;
}

Checkpoint parts_in(const Argument& argument, const Container& container, int depth) {
  Checkpoint parts;
  for (std::size_t i = 0; i < container.items.size(); ++i) {
    if (container.items[i].is_none() ||
        (is_dataclass(container) && is_constant(argument.function, container.items[i])))
      continue;
    const auto* number = container.keys.empty() ? nullptr : container.keys[i].get<std::int64_t>();
    std::string name = std::to_string(number ? *number : static_cast<std::int64_t>(i));
    if (!container.keys.empty() && !number) read(argument.part(container.keys[i]), name);
    parts.emplace_back(std::move(name),
                       state_in(argument.part(container.items[i]), checked_nesting(depth + 1)));
  }
  return parts;
}

TrainingState state_in(const Argument& argument, int depth) {
  const Value& value = *argument.value;
  if (const Variable* variable = held_by<Variable>(value)) return *variable;
  if (const Stateful* object = value.instance() ? value.instance()->stateful() : nullptr) return *object;
  const ContainerPtr container = value.open();
  if (!container) argument.reject("a nest of Variables, optimizers, loss scales and aggregators");
  return parts_in(argument, *container, depth);
}

template <void (*act)(const std::string&, const Checkpoint&)>
void on_checkpoint(const Value& path, const Value& parts) {
  const std::string_view name = act == save_checkpoint ? "save_checkpoint" : "load_checkpoint";
  const Argument argument{&parts, name, "state"};
  const ContainerPtr container = parts.open();
  if (!container) argument.reject("a dict, such as {'model': params, 'optimizer': optimizer}");
  const Checkpoint checkpoint = parts_in(argument, *container, 0);
  const std::string file = path_in({&path, name, "path"});
  const Unlocked unlocked;
  act(file, checkpoint);
}

FileMetadata metadata_in(const Argument& argument) {
  if (argument.value->is_none()) return {};
  const ContainerPtr dict = argument.value->open();
  if (!dict || !dict->is_dict()) argument.reject("a dict from strings to strings");
  FileMetadata metadata;
  for (std::size_t i = 0; i < dict->items.size(); ++i) {
    metadata[read_as<std::string>(dict->keys[i], "save", "each key of metadata")] =
        read_as<std::string>(dict->items[i], "save", "each value of metadata");
  }
  return metadata;
}

Value metadata_of(const Value& path) {
  std::vector<Named> entries;
  for (const auto& [name, text] : load_metadata(path_in({&path, "load_metadata", "path"})))
    entries.push_back({name, text});
  return dict_of(entries);
}

void save_tensors(const Value& path, const Value& tensors, bool compress, const Value& metadata,
                  std::optional<std::int64_t> max_shard_bytes) {
  const SaveOptions options{compress, metadata_in({&metadata, "save", "metadata"}), max_shard_bytes};
  const std::string file = path_in({&path, "save", "path"});
  const ContainerPtr container = tensors.open();
  const bool bare = holds_one_tensor(file) && !(container && container->is_dict());
  const Value dict = bare ? dict_of(std::vector<Named>{{"", tensors}}) : tensors;
  const NamedTensors named = named_tensors_in({&dict, "save", "tensors"});
  const Unlocked unlocked;
  save(file, named, options);
}

Value load_tensors(const Value& path, const LoadOptions& options) {
  const std::string file = path_in({&path, "load", "path"});
  const Unlocked unlocked;
  const NamedTensors tensors = load(file, options);
  return holds_one_tensor(file) ? tensors.begin()->second : dict_of_tensors(tensors);
}

}  // namespace

Entries file_functions() {
  return {
      {"save(path, tensors, *, compress=False, metadata=None, max_shard_bytes=None)", save_tensors,
       "Writes a dict of tensors to a .npz or .safetensors file, or one to a .npy, whole or not at all."},
      {"load(path, *, max_bytes=None)", load_tensors,
       "The tensor in a .npy file, or a dict of those in a .npz or .safetensors file, or in the shards of an "
       "index."},
      {"load_metadata(path)", metadata_of, "The dict of strings in a .safetensors file or in its index."},
      {"save_checkpoint(path, state)", on_checkpoint<save_checkpoint>,
       "Writes a dict of Variables, optimizers, loss scales and aggregators to a .safetensors file."},
      {"load_checkpoint(path, state)", on_checkpoint<load_checkpoint>,
       "Restores such a dict in place, or changes nothing."},
  };
}

}  // namespace jacana::tools
