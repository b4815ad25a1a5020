#pragma once

#include "compiler/backend.h"
#include "compiler/eager.h"

namespace rush::compiler {

/// The back end of a device with memory of its own. Every `Accelerator` is one.
class DeviceBackend : public Backend, public Accelerator {
 public:
  explicit DeviceBackend(const Backend& host) : host_(host) {}

  static DeviceBackend& of(Accelerator& device) { return static_cast<DeviceBackend&>(device); }

  std::string_view name() const override = 0;
  Accelerator* device() const final { return self_; }

  Value run(const ops::Operator& op, ops::Args args) final {
    return eager_.run({this, &host_, std::max(context().threads, 1), context().winograd, context().tf32}, op, args);
  }

 private:
  Accelerator* self_ = this;
  const Backend& host_;
  EagerRunner eager_;
};

}  // namespace rush::compiler
