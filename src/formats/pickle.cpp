#include "formats/pickle.h"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/budget.h"
#include "core/quantization.h"
#include "formats/pickle_globals.h"
#include "formats/pickle_opcodes.h"
#include "formats/quantized_state.h"

namespace rush::io {
namespace {

/// A value on the stack or in the memo.
///
/// A pickler finishes a container before it puts it into another, unless the two form a cycle. So an item is sealed
/// when it is put somewhere, and can't be added to after that. This rules out cycles, and keeps the measures exact.
struct Item {
  Value value;  // For a function or a class, its name.
  bool is_global = false;
  bool is_data = false;       // It is a name that isn't on the list, or the dict that stands for a call of one.
  bool awaits_state = false;  // It will be packed parameters, and until then is the name of their class.
  bool sealed = false;
  int depth = 0;
  int64_t unfolded = 1;
};

using Items = std::vector<Item*>;

class Unpickler {
 public:
  Unpickler(Cursor& input, PickleStorages* storages, PickleClasses* classes)
      : input_(input), storages_(storages), classes_(classes) {}

  Value run() {
    for (Op op; (op = input_.read<Op>()) != Op::Stop;) {
      step(op);
      const size_t most = std::max({items_.size(), stack_.size(), marks_.size(), memo_.size()});
      check_limit(&Limits::values, most, "its pickle has too many values");
    }
    return top().value;
  }

 private:
  void step(Op op) {
    // clang-format off
    switch (op) {
      case Op::Proto: input_.skip(1); break;
      case Op::Frame: input_.skip(8); break;
      case Op::Mark: marks_.push_back(stack_.size()); break;

      case Op::None: stack_.push_back(&none_); break;
      case Op::NewTrue: stack_.push_back(&true_); break;
      case Op::NewFalse: stack_.push_back(&false_); break;
      case Op::BinInt: push(input_.read<int32_t>()); break;
      case Op::BinInt1: push(input_.read<uint8_t>()); break;
      case Op::BinInt2: push(input_.read<uint16_t>()); break;
      case Op::Long1: push(long_integer(input_.take_counted<uint8_t>())); break;
      case Op::BinFloat: push(std::bit_cast<double>(__builtin_bswap64(input_.read<uint64_t>()))); break;
      case Op::ShortBinUnicode: case Op::ShortBinString: case Op::ShortBinBytes:
        push(input_.take_counted<uint8_t>()); break;
      case Op::BinUnicode: case Op::BinString: case Op::BinBytes: push(input_.take_counted<uint32_t>()); break;
      case Op::BinUnicode8: case Op::BinBytes8: case Op::ByteArray8: push(input_.take_counted<uint64_t>()); break;

      case Op::EmptyTuple: make_tuple({}); break;
      case Op::Tuple1: make_tuple(pop(1)); break;
      case Op::Tuple2: make_tuple(pop(2)); break;
      case Op::Tuple3: make_tuple(pop(3)); break;
      case Op::Tuple: make_tuple(pop_to_mark()); break;
      case Op::EmptyList: case Op::EmptySet: push(List()); break;
      case Op::Append: append(pop(1)); break;
      case Op::Appends: case Op::AddItems: append(pop_to_mark()); break;
      case Op::FrozenSet: make_list(pop_to_mark()); break;
      case Op::EmptyDict: push(Dict()); break;
      case Op::SetItem: set_items(pop(2)); break;
      case Op::SetItems: set_items(pop_to_mark()); break;

      case Op::BinPut: memo_[input_.read<uint8_t>()] = &top(); break;
      case Op::LongBinPut: memo_[input_.read<uint32_t>()] = &top(); break;
      case Op::Memoize: memo_.emplace(memo_.size(), &top()); break;
      case Op::BinGet: recall(input_.read<uint8_t>()); break;
      case Op::LongBinGet: recall(input_.read<uint32_t>()); break;

      case Op::Global: global_from_lines(); break;
      case Op::StackGlobal: global_from_stack(pop(2)); break;
      case Op::Reduce: case Op::NewObj: construct(op, pop(2)); break;
      case Op::Build: build(pop(1)); break;
      case Op::BinPersId: push(storage(pop(1)[0]->value)); break;
      default:
        fail<FileError>("its pickle has the unsupported opcode 0x{:02x} at offset {}", static_cast<int>(op),
                        input_.position() - 1);
    }
    // clang-format on
  }

  void expect(bool holds, std::string_view problem) const {
    check<FileError>(holds, "its pickle is damaged: {} before offset {}", problem, input_.position());
  }

  void push(Value value) { stack_.push_back(&items_.emplace_back(Item{std::move(value)})); }

  Item& top() const {
    expect(stack_.size() > (marks_.empty() ? 0 : marks_.back()), "the stack is empty");
    return *stack_.back();
  }

  Items pop(size_t count) {
    expect(stack_.size() >= count + (marks_.empty() ? 0 : marks_.back()), "the stack is empty");
    Items popped(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  Items pop_to_mark() {
    expect(!marks_.empty(), "a mark is missing");
    Items popped = pop(stack_.size() - marks_.back());
    if (marks_.size() == subclass_mark_) subclass_mark_ = 0;
    marks_.pop_back();
    return popped;
  }

  void recall(uint32_t index) {
    const auto found = memo_.find(index);
    expect(found != memo_.end(), "an unknown value is recalled");
    stack_.push_back(found->second);
    note_subclass();
  }

  /// A subclass is made from a tuple that starts with one function, and ends with the attributes.
  void note_subclass() {
    const bool starts_tuple = !marks_.empty() && marks_.back() + 1 == stack_.size();
    if (subclass_mark_ == 0 && starts_tuple && top().is_global && top().value.string() == kRebuildWrapper)
      subclass_mark_ = marks_.size();
  }

  /// Counts `parts` as contents of the top item, and returns its value.
  const Value& absorb(const Items& parts) {
    Item& whole = top();
    for (Item* part : parts) {
      part->sealed = true;
      whole.depth = std::max(whole.depth, part->depth + 1);
      whole.unfolded += part->unfolded;
      check_limit(&Limits::values, whole.unfolded, "its pickle unfolds to too many values");
    }
    check<UnsupportedError>(!whole.sealed, "its pickle has a container that holds itself");
    check_limit(&Limits::nesting, whole.depth, "its pickle is nested too deeply");
    return whole.value;
  }

  static std::vector<Value> values_of(const Items& items) {
    std::vector<Value> values;
    values.reserve(items.size());
    for (const Item* item : items) values.push_back(item->value);
    return values;
  }

  static Value long_integer(std::string_view bytes) {
    // Seeds are unsigned, and take a ninth byte for their sign. PyTorch itself reads them modulo 2^64.
    if (bytes.size() == 9 && bytes.back() == 0) bytes.remove_suffix(1);
    check<UnsupportedError>(bytes.size() <= 8, "its pickle has an integer of {} bytes, past 64 bits", bytes.size());
    int64_t number = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(&number));
    return number;
  }

  void make_tuple(const Items& parts) {
    push(Tuple(values_of(parts)));
    absorb(parts);
  }

  void make_list(const Items& parts) {
    push(List());
    append(parts);
  }

  void append(const Items& parts) {
    std::vector<Value>& items = absorb(parts).list().edit();
    for (const Item* part : parts) items.push_back(part->value);
  }

  void set_items(const Items& parts) {
    constexpr int64_t kLargestKey = 1024;  // Each use of a key hashes all of it.
    expect(parts.size() % 2 == 0, "a key has no value");
    const Dict& dict = absorb(parts).dict();
    for (size_t i = 0; i < parts.size(); i += 2) {
      expect(parts[i]->unfolded <= kLargestKey, "a key is too large");
      dict.set(parts[i]->value, parts[i + 1]->value);
    }
  }

  std::string_view line() {
    const std::string_view text = input_.take(std::min(input_.rest().find('\n'), input_.rest().size()));
    input_.skip(1);
    return text;
  }

  void global_from_lines() {
    const std::string_view module = line();
    push_global(module, line());
  }

  void global_from_stack(const Items& names) { push_global(names[0]->value.string(), names[1]->value.string()); }

  void push_global(std::string_view module, std::string_view member) {
    const std::string name = fmt::format("{}.{}", module == "__builtin__" ? "builtins" : module, member);
    if (const std::optional<DType> dtype = dtype_global(name)) return push(*dtype);
    if (const std::optional<int64_t> scheme = scheme_global(name)) return push(*scheme);
    const bool is_model_class =
        classes_ != nullptr && name.starts_with("__torch__.") && !name.starts_with("__torch__.torch.classes.");
    const bool is_known = is_model_class || is_native_class(name) || constructor_named(name) != nullptr;
    if (!is_known && subclass_mark_ == 0) refuse_global(name);
    push(name);
    top().is_global = true;
    top().is_data = !is_known;
    note_subclass();
  }

  void construct(Op op, const Items& call) {
    expect(call[0]->is_global, "something other than a class or a function is called");
    const std::string& name = call[0]->value.string();
    const Value& arguments = call[1]->value;
    if (call[0]->is_data) {
      if (subclass_mark_ == 0) refuse_global(name);
      push(Dict({{kClassKey, name}, {kArgumentsKey, arguments}}));
      top().is_data = true;
      absorb({call[1]});
      return;
    }
    if (const Constructor constructor = constructor_named(name)) {
      push(constructor(arguments));
    } else if (is_native_class(name)) {
      push(name);
      top().awaits_state = true;
      return;
    } else {
      push(op == Op::NewObj ? classes_->make_object(name) : classes_->enum_member(name, arguments));
    }
    if (top().value.is_tensor()) return;
    absorb({call[1]});
    // A container made from arguments may be one of them, which is sealed.
    top().sealed = !(arguments.is_tuple() && arguments.items().empty());
  }

  void build(const Items& state) {
    if (std::exchange(top().awaits_state, false)) {
      top().value = restore_packed(absorb(state).string(), state[0]->value);
      return;
    }
    if (top().is_data) {
      const Dict& object = absorb(state).dict();
      const Value& attributes = state[0]->value;
      if (!attributes.is_dict()) return object.set("__state__", attributes);
      for (const auto& [name, value] : attributes.dict().entries()) object.set(name.string(), value);
      return;
    }
    // A state dict's own attributes hold only version numbers for the `load_state_dict` of PyTorch's layers.
    if (top().value.is_dict()) return;
    expect(top().value.is_object(), "state is given to something other than an object");
    classes_->set_state(absorb(state), state[0]->value);
    top().sealed = true;
  }

  /// The id is ("storage", dtype, key, device, count), and before PyTorch 1.6 a window that is None since 0.4.
  Tensor storage(const Value& id) {
    expect(storages_ != nullptr, "a storage is named");
    if (id[0].string() != "storage") refuse_global(id[1].string());
    check<UnsupportedError>(id.items().size() < 6 || id[5].is_none(), "storage views from PyTorch 0.3 are unsupported");
    const DType dtype = stored_dtype(dtype_from_code(id[1].to_int()));
    Tensor& whole = storages_by_key_[id[2].string()];
    if (!whole.defined()) whole = storages_->storage(id[2].string(), dtype, id[4].to_int());
    // Empty storages of any dtype may share a key.
    if (whole.numel() == 0) return Tensor::empty({0}, dtype);
    expect(whole.dtype() == dtype, "one storage is given two dtypes");
    return whole;
  }

  Cursor& input_;
  PickleStorages* storages_;
  PickleClasses* classes_;
  std::deque<Item> items_;
  // These take one byte of a pickle each, so all their uses share an item.
  Item none_;
  Item true_{true};
  Item false_{false};
  Items stack_;
  std::vector<size_t> marks_;
  size_t subclass_mark_ = 0;  // Inside a tensor subclass, the number of marks at its start.
  std::unordered_map<uint32_t, Item*> memo_;
  std::unordered_map<std::string, Tensor> storages_by_key_;
};

}  // namespace

Value unpickle(Cursor& pickle, PickleStorages* storages, PickleClasses* classes) {
  return Unpickler(pickle, storages, classes).run();
}

}  // namespace rush::io
