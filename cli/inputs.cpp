#include "cli/inputs.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <random>

#include "cli/failure.h"
#include "cli/literal.h"
#include "cli/slot.h"
#include "rushlight/io/tensor_files.h"
#include "rushlight/ops/functions.h"
#include "rushlight/vision/images.h"

namespace rush::cli {
namespace {

/// Integers are 0 or 1, which is valid for a token, an index and a mask alike.
Tensor random_tensor(const TensorType& type, std::mt19937_64& generator) {
  const Tensor drawn = Tensor::empty(type.sizes);
  std::normal_distribution<float> normal;
  const bool continuous = is_floating(type.dtype) || is_complex(type.dtype);
  std::generate_n(drawn.mutable_data<float>(), drawn.numel(),
                  [&] { return continuous ? normal(generator) : static_cast<float>(generator() & 1); });
  return drawn.dense_copy(type.dtype);
}

bool has_keys(std::string_view path) { return path.ends_with(".npz") || path.ends_with(".safetensors"); }

bool is_table(std::string_view path) {
  std::string extension = std::filesystem::path(path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

/// A file's kind is told by its content, so one that exists needs no extension where nothing else could be meant.
bool names_a_file(const std::string& text, const Type& type) {
  if (takes(type, Type::Kind::String)) return false;
  if (has_keys(text) || text.ends_with(".npy")) return true;
  std::error_code unreadable;
  return takes(type, Type::Kind::Tensor) && std::filesystem::is_regular_file(text, unreadable);
}

/// Fills a signature's parameters from inputs.
class Binder {
 public:
  Binder(const ScriptModule& model, const Signature& signature, uint64_t seed, const Limits& limits)
      : model_(model), signature_(signature), limits_(limits), generator_(seed) {
    for (const Parameter& parameter : signature.parameters) slots_.emplace_back(parameter.name, parameter.type);
  }

  Arguments bind(std::span<const Input> inputs) {
    inputs_to_come_ = inputs.size();
    for (const Input& input : inputs) {
      --inputs_to_come_;
      bind(input);
    }
    Arguments arguments;
    for (const Slot& slot : slots_) {
      if (!slot.empty()) arguments.add(kw(slot.path(), slot.value()));
    }
    return arguments;
  }

 private:
  void bind(const Input& input) {
    if (input.name.empty() && has_keys(input.text)) return bind_by_keys(input.text);
    Slot& slot = input.name.empty() ? next_slot() : named_slot(input.name);
    if (input.random) return slot.fill(random_tensor(*input.random, generator_));
    if (vision::has_image_extension(input.text) && takes(slot.type(), Type::Kind::Tensor))
      return slot.fill(image_batch(input.text));
    std::string_view path = input.text;
    const DType dtype = take_dtype_suffix(path).value_or(DType::Float32);
    if (is_table(path) && takes(slot.type(), Type::Kind::Tensor)) return slot.fill(load_csv(std::string(path), dtype));
    if (!names_a_file(input.text, slot.type())) return slot.fill_from_literal(input.text);

    const NamedTensors tensors = load_tensors(input.text, limits_);
    const bool is_single = tensors.size() == 1 && (tensors[0].first.empty() || !slot.has_parts());
    if (is_single) return slot.fill(tensors[0].second);
    if (!slot.has_parts()) {
      fail("{} holds {} tensors, but '{}' takes one. Leave out the name to bind them by their keys", input.text,
           tensors.size(), slot.path());
    }
    for (const auto& [key, tensor] : tensors) slot.part(key).fill(tensor);
  }

  Tensor image_batch(const std::string& path) const {
    const std::optional<vision::Recipe> recipe = vision::Recipe::of(model_);
    if (!recipe)
      fmt::print(stderr, "rushlight: the model doesn't say how it wants images, so ImageNet's recipe is used\n");
    return unsqueeze(recipe.value_or(vision::Recipe())(vision::read_image(path)), 0);
  }

  Slot* find_parameter(std::string_view path) {
    const auto found = std::ranges::find(slots_, path.substr(0, path.find('.')), &Slot::path);
    return found == slots_.end() ? nullptr : &*found;
  }

  Slot& named_slot(std::string_view path) {
    Slot* slot = find_parameter(path);
    const size_t dot = path.find('.');
    if (slot == nullptr) refuse(fmt::format("it has no parameter '{}'", path.substr(0, dot)));
    return dot == std::string_view::npos ? *slot : slot->part(path.substr(dot + 1));
  }

  Slot& next_slot() {
    const auto found = std::ranges::find_if(slots_, &Slot::empty);
    if (found != slots_.end()) return *found;
    refuse(fmt::format("it takes {} argument{}, but got {}", slots_.size(), slots_.size() == 1 ? "" : "s",
                       slots_.size() + 1 + inputs_to_come_));
  }

  /// A key names a parameter, or else an entry of the first dict parameter. NumPy names unnamed arrays `arr_N`.
  void bind_by_keys(const std::string& path) {
    const auto dict = std::ranges::find_if(slots_, [](const Slot& s) { return takes(s.type(), Type::Kind::Dict); });
    for (const auto& [key, tensor] : load_tensors(path, limits_)) {
      if (find_parameter(key) != nullptr) {
        named_slot(key).fill(tensor);
      } else if (key.empty() || key.starts_with("arr_")) {
        next_slot().fill(tensor);
      } else if (dict != slots_.end()) {
        dict->part(key).fill(tensor);
      } else {
        refuse(fmt::format("it has no parameter for the key '{}' of {}", key, path));
      }
    }
  }

  [[noreturn]] void refuse(std::string_view why) const {
    fail("{}: {}\n  its signature is {}", signature_.name, why, to_string(signature_));
  }

  const ScriptModule& model_;
  const Signature& signature_;
  Limits limits_;
  std::mt19937_64 generator_;
  std::vector<Slot> slots_;
  size_t inputs_to_come_ = 0;
};

}  // namespace

Input parse_input(std::string_view text) {
  // A name begins with an identifier, which sets it apart from "./a=b.npy" and from JSON that holds an equals sign.
  const auto stop = std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || stop == text.begin() || (*stop != '=' && *stop != '.')) {
    return {.text = std::string(text)};
  }
  return {.name = std::string(text.substr(0, equals)), .text = std::string(text.substr(equals + 1))};
}

Input parse_random(std::string_view text) {
  const Input input = parse_input(text);
  std::string_view rest = input.text;
  const DType dtype = take_dtype_suffix(rest).value_or(DType::Float32);
  Dims sizes;
  for (bool more = !rest.empty(); more;) {
    const size_t cross = rest.find('x');
    const std::optional<int64_t> size = parse_int(rest.substr(0, cross));
    if (!size || *size < 0) {
      fail<UsageError>("--random takes sizes and perhaps a dtype, such as 1x3x224x224 or 1x128:int64, but got '{}'",
                       input.text);
    }
    sizes.push_back(*size);
    more = cross != std::string_view::npos;
    rest.remove_prefix(cross + 1);
  }
  return {.name = input.name, .random = TensorType::contiguous(dtype, sizes)};
}

Arguments bind_inputs(const ScriptModule& model, const std::string& method, std::span<const Input> inputs,
                      uint64_t seed, const Limits& limits) {
  std::vector<Input> ordered(inputs.begin(), inputs.end());
  std::ranges::stable_partition(ordered, [](const Input& in) { return !in.name.empty() || has_keys(in.text); });
  return Binder(model, model.method(method).signature(), seed, limits).bind(ordered);
}

}  // namespace rush::cli
