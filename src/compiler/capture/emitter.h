#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/capture/importer.h"
#include "compiler/constants/pool.h"
#include "compiler/dataflow/buffer_table.h"
#include "compiler/dataflow/dataflow.h"
#include "ops/dispatch/dispatch.h"

namespace rush::compiler {

/// By an instruction's `origin`: the calls in progress, from the region's own inwards.
using Origins = std::vector<interpret::Trace>;

/// Hears the operator calls of a conversion, and makes instructions and derived constants of them.
///
/// It never writes to a real tensor. For each storage that the model writes to, it notes which buffer has the
/// *contents* now, and translates each later view of that storage into a view of the buffer.
///
/// A write to part of a storage is an update in place. A write to all of it costs nothing, since the source's buffer
/// becomes the contents. If the storage is the caller's, its own memory, the *home*, is then out of date. The copy
/// there is put off for as long as only elementwise instructions follow: those can't fail, and may then be fused.
class Emitter final : public Recorder {
 public:
  Emitter(Importer& importer, ConstantPool& pool, const interpret::Trace& trace)
      : importer_(importer), pool_(pool), trace_(trace) {}

  Value record(const ops::Operator& op, ops::Args args) override;
  /// It refuses. Only a recorder that knows what comes from outside the region can let the tape in.
  void before_taping(const Tensor& x, Taping use) override;
  /// Says that the tape may have saved tensors from now on, which a write must then spoil.
  void expect_saved_tensors() { has_saved_tensors_ = true; }

  /// The view of the buffer that now has the tensor's contents.
  Tensor current(const Tensor& x) const;

  /// Gives a storage a home among the outputs, unless it has one, and returns that output's number.
  size_t output_for(const std::shared_ptr<Storage>& storage);
  /// Brings every home up to date, and returns the position of the next instruction.
  uint32_t write_back();

  /// Whether the region has written to the storage, or has handed it out.
  bool has_touched(const Storage& storage) const { return written_.contains(&storage); }
  /// How many instructions draw random numbers.
  int64_t draw_count() const { return draw_count_; }
  bool is_output(const Storage& storage) const;
  /// Ends the dataflow with an instruction that keeps these views of buffers for a backward pass.
  void keep(std::vector<Value> views);

  Dataflow take_dataflow();
  std::shared_ptr<const Origins> take_origins() { return std::make_shared<const Origins>(std::move(origins_)); }

 private:
  struct Written {
    std::shared_ptr<Storage> storage;  // Held so that its address isn't used again.
    std::shared_ptr<Storage> contents;
    std::shared_ptr<Storage> home;  // Its latest version. Null unless the storage is an input or an output.
    std::optional<size_t> output;
  };

  const std::shared_ptr<Storage>& contents_of(const std::shared_ptr<Storage>& storage) const;
  std::vector<Value> current(ops::Args args) const;
  bool is_home(const Storage& buffer) const { return homes_.contains(&buffer) || importer_.input_of(buffer); }
  Written& track(const std::shared_ptr<Storage>& storage);

  Value call(const ops::Operator& op, ops::Args args);
  const std::vector<Tensor>& append(Instruction instruction);
  Tensor emit_copy(const Tensor& source, const TensorType& type);
  std::shared_ptr<Storage> emit_copy(const std::shared_ptr<Storage>& buffer);

  void write(const ops::Operator& op, ops::Args args);
  bool replace_contents(Written& written, const Tensor& target, const Tensor& source);
  void emit_update(Written& written, const ops::Operator& op, std::vector<Value> args);

  Importer& importer_;
  ConstantPool& pool_;
  const interpret::Trace& trace_;
  Dataflow dataflow_;
  bool has_saved_tensors_ = false;
  int64_t draw_count_ = 0;
  Origins origins_;
  BufferTable<Written> written_;
  std::vector<Tensor> out_of_date_;  // Views that span the storages whose homes may be.
  BufferSet homes_;                  // Those that aren't inputs.
  BufferSet shared_;                 // The buffers that may be the contents of several storages.
  /// For a shared buffer that one storage has updated, the copy that the others have instead.
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> moved_;
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> first_version_;  // For the results of updates.
};

}  // namespace rush::compiler
