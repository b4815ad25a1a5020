#include "formats/pickle_globals.h"

#include <utf8.h>

#include <utility>

#include "base/check.h"
#include "core/layout.h"
#include "core/storage.h"
#include "formats/elements.h"
#include "formats/quantized_state.h"

namespace rush::io {
namespace {

constexpr std::pair<std::string_view, DType> kStorageClasses[] = {
    {"torch.FloatStorage", DType::Float32},
    {"torch.LongStorage", DType::Int64},
    {"torch.DoubleStorage", DType::Float64},
    {"torch.HalfStorage", DType::Float16},
    {"torch.BFloat16Storage", DType::BFloat16},
    {"torch.IntStorage", DType::Int32},
    {"torch.ShortStorage", DType::Int16},
    {"torch.CharStorage", DType::Int8},
    {"torch.ByteStorage", DType::UInt8},
    {"torch.BoolStorage", DType::Bool},
    {"torch.ComplexFloatStorage", DType::Complex64},
    {"torch.ComplexDoubleStorage", DType::Complex128},
    {"torch.QUInt8Storage", DType::QUInt8},
    {"torch.QInt8Storage", DType::QInt8},
    {"torch.QInt32Storage", DType::QInt32},
    {"torch.storage.UntypedStorage", DType::UInt8},
};

/// PyTorch saves `conj` and `neg` as flags on the unchanged elements. This gives a copy with the signs changed.
Tensor resolve(const Tensor& x, const std::string& flag) {
  const bool is_known =
      is_complex(x.dtype()) ? flag == "conj" || flag == "neg" : is_floating(x.dtype()) && flag == "neg";
  check<UnsupportedError>(is_known, "a {} tensor with the lazy flag '{}' is unsupported", x.dtype(), flag);
  // Only the memory that it spans is copied, since an expanded tensor can claim any size.
  const Tensor span(x.storage(), TensorType::contiguous(x.dtype(), {extent(x.type())}), x.offset());
  const Tensor copy = span.dense_copy(x.dtype());
  const int64_t width = size_of(x.dtype());
  const int64_t step = flag == "neg" && is_complex(x.dtype()) ? width / 2 : width;
  // The sign is the top bit of a number's last byte, and the imaginary part comes last.
  auto* bytes = static_cast<std::byte*>(copy.mutable_bytes());
  for (int64_t end = step; end <= copy.numel() * width; end += step) bytes[end - 1] ^= std::byte{0x80};
  return {copy.storage(), x.type(), 0};
}

/// The arguments start with the storage, the offset, the sizes and the strides. Lazy flags may come at `flags_at`.
Value view_of_storage(const Value& arguments, DType dtype, size_t flags_at) {
  TensorType type = {dtype, to_dims(arguments[2]), to_dims(arguments[3])};
  check<FileError>(type.sizes.size() == type.strides.size(), "a tensor has {} sizes but {} strides", type.sizes.size(),
                   type.strides.size());
  Tensor x(arguments[0].tensor().storage(), std::move(type), arguments[1].to_int());
  if (arguments.items().size() > flags_at && !arguments[flags_at].is_none()) {
    for (const auto& [flag, set] : arguments[flags_at].dict().entries()) {
      if (set.to_bool()) x = resolve(x, flag.string());
    }
  }
  return x;
}

/// Notes the `requires_grad` at that position, if there is one.
Value with_flag(Value tensor, const Value& arguments, size_t position) {
  if (arguments.items().size() > position && arguments[position].to_bool())
    tensor.tensor().storage()->saved_as_trainable = true;
  return tensor;
}

Value rebuild_quantized(const Value& arguments) {
  return restore_quantized(view_of_storage(arguments, arguments[0].tensor().dtype(), SIZE_MAX).tensor(), arguments[4]);
}

Value rebuild_tensor(const Value& arguments) {
  return with_flag(view_of_storage(arguments, arguments[0].tensor().dtype(), 6), arguments, 4);
}

Value rebuild_untyped_tensor(const Value& arguments) {
  if (arguments[6].is_string()) refuse_global(arguments[6].string());
  const DType dtype = dtype_from_code(arguments[6].to_int());
  const Storage& storage = *arguments[0].tensor().storage();
  if (dtype == DType::Bool) normalise_bools(storage.data(), storage.size());
  return view_of_storage(arguments, dtype, 7);
}

/// The arguments are the class, the dtype, the sizes, and more about a layout that holds no elements.
Value rebuild_wrapper(const Value& arguments) {
  return Dict({{kClassKey, arguments[0].string()}, {"dtype", arguments[1]}, {"shape", arguments[2]}});
}

/// A tensor with Python attributes of its own, which have no place here unless they are all that it holds.
Value rebuild_from_type(const Value& arguments) {
  if (arguments[0].string() == kRebuildWrapper) {
    Value subclass = rebuild_wrapper(arguments[2]);
    // A class with slots has a pair of dicts.
    for (const Value& part : arguments[3].is_tuple() ? arguments[3].items() : std::vector{arguments[3]}) {
      if (part.is_none()) continue;
      for (const auto& [name, value] : part.dict().entries()) subclass.dict().set(name.string(), value);
    }
    return subclass;
  }
  const Constructor rebuild = constructor_named(arguments[0].string());
  if (rebuild == nullptr) refuse_global(arguments[0].string());
  return rebuild(arguments[2]);
}

Value first_argument(const Value& arguments) { return arguments[0]; }

Value make_dict(const Value& arguments) {
  const Dict dict;
  if (arguments.items().empty()) return dict;
  if (arguments[0].is_dict()) return arguments[0];
  for (const Value& pair : arguments[0].items()) {
    check<FileError>(pair[0].is_string() || pair[0].is_number(), "{} can't be a key here", describe(pair[0]));
    dict.set(pair[0], pair[1]);
  }
  return dict;
}

Value make_device(const Value& arguments) {
  const std::string& type = arguments[0].string();
  return Device{arguments.items().size() > 1 ? fmt::format("{}:{}", type, arguments[1].to_int()) : type};
}

Value make_complex(const Value& arguments) { return std::complex(arguments[0].to_float(), arguments[1].to_float()); }

/// Protocol 2 has no bytes, so Python writes them as text to be encoded in Latin-1.
Value encode_latin1(const Value& arguments) {
  check<UnsupportedError>(arguments[1].string() == "latin1", "bytes in the encoding {} are unsupported",
                          arguments[1].string());
  const std::string& text = arguments[0].string();
  check<FileError>(utf8::is_valid(text), "the text that stands for some bytes isn't UTF-8");
  std::string bytes;
  for (auto next = text.begin(); next != text.end();) {
    const uint32_t code = utf8::unchecked::next(next);
    check<FileError>(code <= 0xff, "the text that stands for some bytes holds U+{:04X}, which Latin-1 lacks", code);
    bytes += static_cast<char>(code);
  }
  return bytes;
}

Value make_bytes(const Value& arguments) { return arguments.items().empty() ? Value("") : arguments[0]; }

Value refuse_bare_tensor(const Value& /*arguments*/) { fail<FileError>("a tensor is made without a storage"); }

constexpr std::pair<std::string_view, Constructor> kConstructors[] = {
    {"torch._utils._rebuild_tensor_v2", rebuild_tensor},
    {"collections.OrderedDict", make_dict},
    {"torch._utils._rebuild_qtensor", rebuild_quantized},
    {"collections.Counter", make_dict},
    {"torch._utils._rebuild_tensor", rebuild_tensor},
    {"torch._utils._rebuild_tensor_v3", rebuild_untyped_tensor},
    {"torch._utils._rebuild_parameter", first_argument},
    {"torch._utils._rebuild_parameter_with_state", first_argument},
    {"torch._tensor._rebuild_from_type_v2", rebuild_from_type},
    {"torch._tensor._rebuild_from_type", rebuild_from_type},
    {"torch.Tensor", refuse_bare_tensor},  // Named only as an argument of the two above.
    {kRebuildWrapper, rebuild_wrapper},
    {"torch.nn.parameter.Parameter", first_argument},
    {"torch.Size", first_argument},
    {"torch.device", make_device},
    {"torch.jit._pickle.build_intlist", first_argument},
    {"torch.jit._pickle.build_doublelist", first_argument},
    {"torch.jit._pickle.build_boollist", first_argument},
    {"torch.jit._pickle.build_tensorlist", first_argument},
    {"torch.jit._pickle.restore_type_tag", first_argument},
    {"builtins.complex", make_complex},
    {"builtins.set", first_argument},
    {"builtins.frozenset", first_argument},
    {"builtins.bytes", make_bytes},
    {"builtins.bytearray", make_bytes},
    {"_codecs.encode", encode_latin1},
};

}  // namespace

Constructor constructor_named(std::string_view name) {
  for (const auto& [candidate, constructor] : kConstructors) {
    if (candidate == name) return constructor;
  }
  return nullptr;
}

std::optional<DType> dtype_global(std::string_view name) {
  for (const auto& [candidate, dtype] : kStorageClasses) {
    if (candidate == name) return dtype;
  }
  constexpr std::string_view kTorch = "torch.";
  return name.starts_with(kTorch) ? dtype_named(name.substr(kTorch.size())) : std::nullopt;
}

std::string_view storage_class(DType dtype) {
  for (const auto& [name, candidate] : kStorageClasses) {
    if (candidate == dtype) return name;
  }
  fail<UnsupportedError>("a {} tensor can't be pickled", name_of(dtype));
}

bool is_subclass(const Value& value) {
  return value.is_dict() && value.dict().find(kClassKey) != nullptr && value.dict().find(kArgumentsKey) == nullptr;
}

void refuse_global(std::string_view name) {
  const auto mentions = [&](std::string_view part) { return name.find(part) != name.npos; };
  check<UnsupportedError>(!mentions("._rebuild_sparse"), "it holds sparse tensors, which are unsupported");
  check<UnsupportedError>(!mentions("._rebuild_meta"), "it holds tensors on the meta device, which have no values");
  check<UnsupportedError>(!name.starts_with("__torch__.torch.classes."),
                          "it holds an object of {}, a class that only PyTorch's C++ code defines", name);
  fail<UnsupportedError>("its pickle names {}, which is not among the tensors and plain containers that are allowed",
                         name);
}

}  // namespace rush::io
