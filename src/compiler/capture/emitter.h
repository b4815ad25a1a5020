#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/capture/importer.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/dataflow/dataflow.h"
#include "ops/dispatch/dispatch.h"

namespace rush::convert {

/// Hears the operator calls of a conversion. It evaluates what is known, and emits the rest as instructions.
///
/// It never writes to a tensor. A write makes a new buffer, which from then on is the *contents* of the written
/// storage, and every later use of any view of that storage is translated into a view of the new buffer.
class Emitter final : public Recorder {
 public:
  Emitter(Importer& importer, const interpret::Trace& trace) : importer_(importer), trace_(trace) {}

  Value record(const ops::Operator& op, ops::Args args) override;
  void refuse_gradients() override;

  /// Makes what a storage now holds an output of the dataflow, and returns that output's number.
  size_t output_for(const std::shared_ptr<Storage>& storage);
  Dataflow finish();

 private:
  struct Written {
    std::shared_ptr<Storage> storage;  // Held so that its address isn't used again.
    std::shared_ptr<Storage> contents;
  };

  const std::shared_ptr<Storage>& contents_of(const std::shared_ptr<Storage>& storage) const;
  Tensor current(const Tensor& x) const;
  Value apply(const ops::Operator& op, std::vector<Value> args);
  Value emit(const ops::Operator& op, std::vector<Value> args);
  void write(const Tensor& target, const Tensor& source);
  std::shared_ptr<Storage> emit_copy(const std::shared_ptr<Storage>& contents);

  Importer& importer_;
  const interpret::Trace& trace_;
  Dataflow dataflow_;
  BufferTable<Written> written_;
  std::unordered_map<const Storage*, size_t> output_of_storage_;
  std::unordered_set<const Storage*> claimed_;  // The instructions' buffers that are outputs.
};

}  // namespace rush::convert
