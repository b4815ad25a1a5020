#include "formats/pickler.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/budget.h"
#include "base/fork.h"
#include "core/format.h"
#include "core/packed.h"
#include "core/storage.h"
#include "core/value_types.h"
#include "formats/binary.h"
#include "formats/op_contexts.h"
#include "formats/pickle_globals.h"
#include "formats/pickle_opcodes.h"
#include "formats/quantized_state.h"

namespace rush::io {
namespace {

/// The member of a union that a value belongs to, or the value's own type where the declared one says nothing.
Type narrowed(const Value& value, const Type& declared) {
  using enum Type::Kind;
  if (declared.kind == Optional || declared.kind == Future) return narrowed(value, declared.arguments[0]);
  if (declared.kind == Union) {
    for (const Type& member : declared.arguments) {
      if (is_instance(value, member)) return narrowed(value, member);
    }
  }
  const bool fits = value.is_list()   ? declared.kind == List
                    : value.is_dict() ? declared.kind == Dict
                                      : declared.kind == Enum || declared.kind == Tuple;
  return fits ? declared : type_of(value);
}

class Pickler {
 public:
  explicit Pickler(PickledClasses* classes) : classes_(classes) {}

  Pickle run(const Value& value) && {
    emit(Op::Proto, uint8_t{2});
    write(value, {});
    emit(Op::Stop);
    return std::move(pickle_);
  }

 private:
  void emit(auto... parts) { pickle_.bytes += pack(parts...); }

  void write(const Value& value, const Type& declared) {
    if (value.identity() == nullptr) return scalar(value);
    if (const auto known = memo_.find(value.identity()); known != memo_.end()) {
      return emit(Op::LongBinGet, known->second);
    }
    check<UnsupportedError>(++depth_ < limits().nesting / 4, "it holds itself, or is nested more than {} deep",
                            limits().nesting / 4);
    if (value.is_tensor()) {
      tensor(value.tensor());
    } else if (is_packed(value) || is_op_context(value)) {
      packed(value);
    } else if (value.is_object()) {
      object(value);
    } else {
      container(value, classes_ != nullptr ? narrowed(value, declared) : Type());
    }
    --depth_;
    memo_[value.identity()] = remember();
    kept_.push_back(value);
  }

  uint32_t remember() {
    emit(Op::LongBinPut, remembered_);
    return remembered_++;
  }

  void scalar(const Value& value) {
    if (value.is_none()) return emit(Op::None);
    if (value.is_bool()) return emit(value.to_bool() ? Op::NewTrue : Op::NewFalse);
    if (value.is_float()) return emit(Op::BinFloat, __builtin_bswap64(std::bit_cast<uint64_t>(value.to_float())));
    if (value.is_string()) return text(value.string());
    if (value.is_device()) return call("torch.device", Tuple{value.device().name});
    if (value.is_complex())
      return call("builtins.complex", Tuple{value.to_complex().real(), value.to_complex().imag()});
    const int64_t number = value.to_int();
    if (number == static_cast<int32_t>(number)) return emit(Op::BinInt, static_cast<int32_t>(number));
    emit(Op::Long1, uint8_t{sizeof(number)}, number);
  }

  void text(std::string_view characters) {
    check<UnsupportedError>(characters.size() <= UINT32_MAX, "it holds a string of more than 4 GB");
    emit(Op::BinUnicode, static_cast<uint32_t>(characters.size()));
    pickle_.bytes += characters;
  }

  void global(std::string_view name) {
    if (const auto known = globals_.find(name); known != globals_.end()) return emit(Op::LongBinGet, known->second);
    emit(Op::Global);
    pickle_.bytes += fmt::format("{}\n{}\n", qualifier(name), unqualified(name));
    globals_.emplace(name, remember());
  }

  /// A tuple of whatever `write_items` writes.
  void tuple(FunctionRef<void()> write_items) {
    emit(Op::Mark);
    write_items();
    emit(Op::Tuple);
  }

  void call(std::string_view function, FunctionRef<void()> write_arguments) {
    global(function);
    tuple(write_arguments);
    emit(Op::Reduce);
  }

  void call(std::string_view function, const Tuple& scalars) {
    call(function, [&] { std::ranges::for_each(scalars.items(), [&](const Value& item) { scalar(item); }); });
  }

  void dims(const Dims& values) {
    tuple([&] { std::ranges::for_each(values, [&](int64_t value) { scalar(value); }); });
  }

  void container(const Value& value, const Type& type) {
    if (type.kind == Type::Kind::Enum) {
      global(classes_->annotation(type));
      write(value[1], {});
      return emit(Op::Reduce);
    }
    if (classes_ == nullptr || value.is_tuple()) return contents(value, type);
    call("torch.jit._pickle.restore_type_tag", [&] {
      contents(value, type);
      text(classes_->annotation(type));
    });
  }

  void contents(const Value& value, const Type& type) {
    const Type& undeclared = made_once([] { return Type(); });
    const auto part = [&](size_t i) -> const Type& {
      return i < type.arguments.size() ? type.arguments[i] : undeclared;
    };
    if (value.is_tuple()) {
      return tuple([&] {
        for (size_t i = 0; i < value.items().size(); ++i) write(value.items()[i], part(i));
      });
    }
    emit(value.is_list() ? Op::EmptyList : Op::EmptyDict, Op::Mark);
    if (value.is_list()) {
      for (const Value& item : value.items()) write(item, part(0));
      return emit(Op::Appends);
    }
    size_t position = 0;
    for (const auto& [key, item] : value.dict().entries()) {
      const bool by_position = type.kind == Type::Kind::Tuple;
      write(key, by_position ? undeclared : part(0));
      write(item, part(by_position ? position++ : 1));
    }
    emit(Op::SetItems);
  }

  void object(const Value& value) {
    check<UnsupportedError>(classes_ != nullptr, "it holds {}, and only tensors and plain containers can be saved so",
                            describe(value));
    const auto [class_name, state, type] = classes_->describe(value);
    global(class_name);
    emit(Op::EmptyTuple, Op::NewObj);
    state.is_dict() && type.kind == Type::Kind::Tuple ? contents(state, type) : write(state, type);
    emit(Op::Build);
  }

  void packed(const Value& value) {
    global(value.tuple().names()->type);
    emit(Op::EmptyTuple, Op::NewObj);
    const std::optional<Type> tags = tags_of_packed_state(value);
    PickledClasses* const classes = std::exchange(classes_, tags ? classes_ : nullptr);
    write(state_of_packed(value), tags.value_or(Type()));
    classes_ = classes;
    emit(Op::Build);
  }

  void tensor(const Tensor& x) {
    const bool quantized = is_quantized(x.dtype());
    call(quantized ? "torch._utils._rebuild_qtensor" : "torch._utils._rebuild_tensor_v2", [&] {
      storage(x);
      scalar(x.offset());
      dims(x.sizes());
      dims(x.strides());
      if (quantized) tuple([&] { quantization(quantization_of(x)); });
      scalar(x.requires_grad() || (x.storage()->saved_as_trainable && is_floating(x.dtype())));
      call("collections.OrderedDict", [] {});
    });
  }

  void quantization(const Quantization& q) {
    global(scheme_name(scheme_of(q)));
    write(q.axis ? Value(scales_of(q)) : q.scales[0], {});
    write(q.axis ? Value(zero_points_of(q)) : q.zero_points[0], {});
    if (q.axis) scalar(*q.axis);
  }

  void storage(const Tensor& x) {
    const int64_t count = x.storage()->size() / size_of(x.dtype());
    // `torch.jit.load` would read a storage that is named twice into two places.
    const auto [known, is_new] = storages_.try_emplace({x.storage().get(), x.dtype()});
    if (!is_new) return emit(Op::LongBinGet, known->second);
    pickle_.storages.emplace_back(x.storage(), TensorType::contiguous(stored_dtype(x.dtype()), {count}));
    tuple([&, number = pickle_.storages.size() - 1] {
      text("storage");
      global(storage_class(x.dtype()));
      text(std::to_string(number));
      text("cpu");
      scalar(count);
    });
    emit(Op::BinPersId);
    known->second = remember();
  }

  PickledClasses* classes_;
  Pickle pickle_;
  int depth_ = 0;
  uint32_t remembered_ = 0;
  std::unordered_map<const void*, uint32_t> memo_;
  std::vector<Value> kept_;  // What `__getstate__` made would otherwise give up its address to something else.
  std::map<std::string, uint32_t, std::less<>> globals_;
  std::map<std::pair<const Storage*, DType>, uint32_t> storages_;
};

}  // namespace

Pickle pickle(const Value& value, PickledClasses* classes) { return Pickler(classes).run(value); }

}  // namespace rush::io
