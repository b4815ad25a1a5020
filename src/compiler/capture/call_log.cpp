#include "compiler/capture/call_log.h"

#include "base/context.h"

namespace rush::compiler {

Value CallLog::add_call(const ir::Node& node, ops::Args args, FunctionRef<Value()> run) {
  calls_.push_back({.node = &node, .args = copy_of(args), .grad_enabled = context().grad_enabled});
  is_in_call_ = true;
  Value result = run();
  is_in_call_ = false;
  calls_.back().result = copy_of(result);
  return result;
}

Value CallLog::add_part(const ops::Operator& op, ops::Args args, bool reads_written, FunctionRef<Value()> run) {
  is_whole_ = is_whole_ && is_in_call_;  // The interpreter makes a few calls of its own, as for autocast.
  if (!is_whole_) return run();
  std::vector<Part>& parts = calls_.back().parts;
  const size_t position = parts.size();
  parts.push_back({.op = &op, .args = copy_of(args), .reads_written = reads_written});
  Value result = run();
  parts[position].result = copy_of(op.kind == ops::Operator::Kind::Edit ? Tuple{result, args[0]} : result);
  return result;
}

Value CallLog::copy_of(const Value& value, int depth) {
  // A loop that appends to a list would otherwise have it copied for each item.
  constexpr int64_t kMostItems = 1 << 18;
  constexpr int kDeepest = 8;
  is_whole_ = is_whole_ && ++items_ <= kMostItems && depth <= kDeepest;
  if (!is_whole_ || !value.is_container()) return value;
  return value.map_items([&](const Value& item) { return copy_of(item, depth + 1); });
}

std::vector<Value> CallLog::copy_of(ops::Args args) {
  std::vector<Value> copies;
  copies.reserve(args.size());
  for (const Value& arg : args) copies.push_back(copy_of(arg));
  return copies;
}

}  // namespace rush::compiler
