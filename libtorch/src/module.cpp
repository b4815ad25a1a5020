// The base of the modules that are written in C++.

#include "rushlight/libtorch/nn/module.h"

#include <cxxabi.h>

#include <cstdlib>

namespace rush::libtorch::nn {
namespace {

std::string joined(const std::string& path, const std::string& name) { return path.empty() ? name : path + "." + name; }

}  // namespace

const std::string& Module::name() const {
  if (!name_.empty()) return name_;
  const char* mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                     std::free);
  name_ = plain ? plain.get() : mangled;
  if (constexpr std::string_view kOurs = "rush::libtorch::"; name_.starts_with(kOurs))
    name_.replace(0, kOurs.size(), "torch::");
  return name_;
}

Module::Handle Module::clone(const std::optional<Device>& /*device*/) const {
  AT_ERROR(name(), " can't be cloned. Derive it from torch::nn::Cloneable<", name(), ">");
}

void Module::become_clone(const Module& original, const std::optional<Device>& device) { original.clone(device); }

void Module::forget_members() {
  parameters_.clear();
  buffers_.clear();
  children_.clear();
}

void Module::copy_tensors(const Module& original, const std::optional<Device>& device) {
  TORCH_CHECK(parameters_.keys() == original.parameters_.keys() && buffers_.keys() == original.buffers_.keys() &&
                  children_.keys() == original.children_.keys(),
              name(), " can't be cloned unless its reset() registers all its parameters, buffers and submodules");
  for (const auto tensors : {&Module::parameters_, &Module::buffers_}) {
    for (const auto& item : original.*tensors) {
      if (item->defined())
        (this->*tensors)[item.key()].set_data(item->detach().clone().to(device.value_or(item->device())));
    }
  }
  for (const auto& child : original.children_) children_[child.key()]->become_clone(**child, device);
}

std::string Module::checked(std::string name) {
  TORCH_CHECK(!name.empty() && name.find('.') == std::string::npos,
              "a member's name can't be empty or hold a dot, but it is '", name, "'");
  return name;
}

Tensor& Module::register_parameter(std::string name, Tensor tensor, bool requires_grad) {
  if (tensor.defined()) tensor.requires_grad_(requires_grad);
  return parameters_.insert(checked(std::move(name)), std::move(tensor));
}

Tensor& Module::register_buffer(std::string name, Tensor tensor) {
  return buffers_.insert(checked(std::move(name)), std::move(tensor));
}

Module::Handle Module::handle() const {
  const Handle self = std::const_pointer_cast<Module>(weak_from_this().lock());
  TORCH_CHECK(self, "no shared_ptr holds this ", name(), ", so it can't list itself. Pass include_self=false");
  return self;
}

void Module::walk(const std::string& path, const std::function<void(const std::string&, Module&)>& visit) const {
  visit(path, const_cast<Module&>(*this));
  for (const auto& child : children_) (*child)->walk(joined(path, child.key()), visit);
}

Module::Tensors Module::named_tensors(Tensors Module::* tensors, bool recurse) const {
  Tensors found;
  walk("", [&](const std::string& path, const Module& module) {
    if (!recurse && &module != this) return;
    for (const auto& item : module.*tensors) {
      if (item->defined()) found.append(joined(path, item.key()), *item);
    }
  });
  return found;
}

OrderedDict<std::string, Module::Handle> Module::named_modules(const std::string& prefix, bool include_self) const {
  OrderedDict<std::string, Handle> found;
  walk(prefix, [&](const std::string& path, const Module& module) {
    if (include_self || &module != this) found.append(path, module.handle());
  });
  return found;
}

void Module::train(bool on) {
  for (const auto& child : children_) (*child)->train(on);
  is_training_ = on;
}

void Module::zero_grad(bool set_to_none) {
  for (const auto& child : children_) (*child)->zero_grad(set_to_none);
  for (const auto& parameter : parameters_) detail::clear_gradient(*parameter, set_to_none);
}

void Module::to(Device device, ScalarType dtype, bool non_blocking) {
  for (const auto& child : children_) (*child)->to(device, dtype, non_blocking);
  convert(TensorOptions(dtype).device(device));
}

void Module::to(ScalarType dtype, bool non_blocking) {
  for (const auto& child : children_) (*child)->to(dtype, non_blocking);
  convert(dtype);
}

void Module::to(Device device, bool non_blocking) {
  for (const auto& child : children_) (*child)->to(device, non_blocking);
  convert(device);
}

void Module::convert(const TensorOptions& options) {
  for (const Tensor& parameter : parameters(false)) parameter.set_data(parameter.data().to(options));
  for (const Tensor& buffer : buffers(false)) buffer.set_data(buffer.data().to(options));
}

void Module::save(serialize::OutputArchive& archive) const {
  for (const auto& parameter : parameters_) archive.write(parameter.key(), *parameter);
  for (const auto& buffer : buffers_) archive.write(buffer.key(), *buffer, /*is_buffer=*/true);
  for (const auto& child : children_) {
    if (!(*child)->is_serializable()) continue;
    serialize::OutputArchive nested;
    archive.write(child.key(), nested << *child);
  }
}

void Module::load(serialize::InputArchive& archive) {
  for (auto& parameter : named_parameters(false)) archive.read(parameter.key(), *parameter);
  for (auto& buffer : named_buffers(false)) archive.read(buffer.key(), *buffer, /*is_buffer=*/true);
  for (const auto& child : children_) {
    if (!(*child)->is_serializable()) continue;
    serialize::InputArchive nested;
    archive.read(child.key(), nested);
    nested >> *child;
  }
}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const Module::Handle& module) {
  TORCH_CHECK(module, "an empty handle can't be saved");
  module->save(archive);
  return archive;
}

serialize::InputArchive& operator>>(serialize::InputArchive& archive, const Module::Handle& module) {
  TORCH_CHECK(module, "an empty handle can't be loaded into");
  module->load(archive);
  return archive;
}

void Module::print(std::ostream& out, const std::string& indent) const {
  pretty_print(out);
  if (children_.is_empty()) return;
  out << "(\n";
  for (const auto& child : children_) {
    out << indent << "  (" << child.key() << "): ";
    (*child)->print(out, indent + "  ");
    out << '\n';
  }
  out << indent << ')';
}

std::ostream& operator<<(std::ostream& out, const Module& module) {
  module.print(out, "");
  return out;
}

}  // namespace rush::libtorch::nn
