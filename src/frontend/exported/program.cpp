#include "frontend/exported/program.h"

#include <algorithm>

#include "core/format.h"
#include "formats/json.h"
#include "frontend/exported/forward.h"
#include "frontend/exported/module_tree.h"
#include "frontend/exported/payloads.h"
#include "program/ir/weights.h"

namespace rush::archive::exported {
namespace {

constexpr std::string_view kJson = ".json";

/// `torch.export.save` names its program "model". A package may name it otherwise, or hold several.
std::string program_name(const io::TorchArchive& archive) {
  std::vector<std::string> names = archive.list("models/");
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(kJson); });
  for (std::string& name : names) name.resize(name.size() - kJson.size());
  check<UnsupportedError>(!names.empty() || archive.list("data/aotinductor/").empty(),
                          "it is an AOTInductor package, which holds machine code for libtorch in place of a graph. "
                          "Save the exported program with torch.export.save instead");
  check<FileError>(!names.empty(), "it is a .pt2 archive with no program in it");
  if (std::ranges::count(names, "model") > 0) return "model";
  check<UnsupportedError>(names.size() == 1, "it holds the programs {}. Save one of them with torch.export.save",
                          join(names));
  return names[0];
}

}  // namespace

ModelFile read_program(const std::shared_ptr<const io::TorchArchive>& archive) {
  const std::string name = program_name(*archive);
  const std::string record = fmt::format("models/{}{}", name, kJson);
  const Value program = io::parse_json(archive->read(record).view(), record);
  constexpr int64_t kSchemaVersion = 8;
  const int64_t version = program["schema_version"]["major"].to_int();
  check<UnsupportedError>(version == kSchemaVersion, "it has version {} of torch.export's schema, and only {} is known",
                          version, kSchemaVersion);

  const Dict tensors = read_tensors(*archive, name);
  const std::shared_ptr<const ir::Function> forward = make_forward(program, tensors);
  ModelFile model = {.code = forward,
                     .root = build_module_tree(program["graph_module"], tensors, *forward),
                     .extra_files = archive->read_all("extra/")};
  hold_weights(std::shared_ptr<Object>(model.root));

  model.example_inputs = [archive, name, forward](const std::string& method) -> std::optional<std::vector<Value>> {
    const std::optional<Value> call = method == "forward" ? read_sample_inputs(*archive, name) : std::nullopt;
    if (!call) return std::nullopt;
    std::vector<Value> inputs = (*call)[0].items();
    for (const Parameter& parameter : forward->signature().parameters) {
      if (parameter.keyword_only) inputs.push_back((*call)[1][parameter.name]);
    }
    return inputs;
  };
  return model;
}

}  // namespace rush::archive::exported
