#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "rushlight/ops/call.h"

namespace rush::cli {
namespace {

struct Size {
  int64_t elements = 0;
  int64_t bytes = 0;

  explicit Size(const nn::Named<Tensor>& tensors) {
    for (const auto& [name, tensor] : tensors) {
      elements += tensor.numel();
      bytes += tensor.numel() * size_of(tensor.dtype());
    }
  }
};

/// The value with each tensor replaced by its dtype and sizes.
Value outline(const Value& value) {
  if (value.is_tensor()) return describe(value.tensor().type());
  return value.is_container() ? value.map_items(outline) : value;
}

List report_children(const nn::Ref<>& module) {
  const List children;
  for (const auto& [name, child] : module->named_children()) {
    children.edit().emplace_back(Dict{{"name", name},
                                      {"class", child->type_name()},
                                      {"parameters", Size(child->named_parameters()).elements},
                                      {"modules", report_children(child)}});
  }
  return children;
}

Dict report_method(const Method& method) {
  const std::optional<std::vector<Value>> example = method.example_inputs();
  return {{"name", method.signature().name},
          {"signature", to_string(method.signature())},
          {"example", example ? outline(*example) : Value()}};
}

Dict report_model(const ScriptModule& model) {
  const List methods, missing, extra_files;
  for (const std::string& name : model.method_names()) methods.edit().emplace_back(report_method(model.method(name)));
  for (const auto& [name, locations] : model.missing_operators()) {
    missing.edit().emplace_back(Dict{{"name", name}, {"locations", locations}});
  }
  for (const auto& [name, contents] : model.extra_files()) extra_files.edit().emplace_back(name);
  const Size parameters(model->named_parameters()), buffers(model->named_buffers());
  return {{"class", model->type_name()},       {"parameters", parameters.elements},
          {"buffers", buffers.elements},       {"bytes", parameters.bytes + buffers.bytes},
          {"modules", report_children(model)}, {"methods", methods},
          {"extra_files", extra_files},        {"unsupported_operators", missing}};
}

void add_module_rows(const Value& modules, const std::string& indent, Table& rows) {
  for (const Value& module : modules.items()) {
    const int64_t parameters = module["parameters"].to_int();
    rows.push_back(
        {indent + module["name"].string(), module["class"].string(), parameters == 0 ? "" : show_count(parameters)});
    add_module_rows(module["modules"], indent + "  ", rows);
  }
}

void print_report(const Value& report) {
  say(stdout, "{}: {} parameters and {} buffer elements, {}\n", report["class"].string(),
      show_count(report["parameters"].to_int()), show_count(report["buffers"].to_int()),
      show_bytes(report["bytes"].to_int()));
  Table modules;
  add_module_rows(report["modules"], "  ", modules);
  if (!modules.empty()) say(stdout, "\nModules, with their parameters:\n");
  print_table(modules, "<<>");

  say(stdout, "\nMethods:{}\n", report["methods"].items().empty() ? " none" : "");
  for (const Value& method : report["methods"].items()) {
    say(stdout, "  {}\n", method["signature"].string());
    if (method["example"].is_none()) continue;
    for (const Value& input : method["example"].items()) say(stdout, "    example input: {}\n", to_string(input));
  }
  if (!report["extra_files"].items().empty()) say(stdout, "\nExtra files: {}\n", repr(report["extra_files"]));

  const std::vector<Value>& missing = report["unsupported_operators"].items();
  say(stdout, "\nUnsupported operators{}\n", missing.empty() ? ": none" : ", which fail only if a call reaches them:");
  for (const Value& entry : missing) {
    const std::vector<Value>& locations = entry["locations"].items();
    say(stdout, "  {}: {} use{}\n", entry["name"].string(), locations.size(), locations.size() == 1 ? "" : "s");
    for (const Value& location : locations) say(stdout, "    {}\n", location.string());
  }
}

}  // namespace

void inspect(const Request& request) {
  const Value report = report_model(open_model(request.model, {.threads = 1}));
  request.json ? print_json(report) : print_report(report);
}

void list_operators(const Request& request) {
  std::vector<std::string> schemas = operator_schemas();
  std::erase_if(schemas, [&](std::string_view schema) {
    return schema.substr(0, schema.find('(')).find(request.filter) == std::string_view::npos;
  });
  if (request.json) return print_json(schemas);
  for (const std::string& schema : schemas) say(stdout, "{}\n", schema);
}

}  // namespace rush::cli
