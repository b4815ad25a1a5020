#include "cli/commands.h"
#include "cli/failure.h"
#include "rushlight/draw/picture.h"

namespace rush::cli {

void graph(const Request& request) {
  const std::string& output = request.output;
  if (!output.empty() && !output.ends_with(".dot") && !output.ends_with(".svg"))
    fail<UsageError>("-o must end in .dot or .svg, but is '{}'", output);
  const ScriptModule model = open_model(request.model, request.options);
  const draw::Stage stage = request.stage == "fused"       ? draw::Stage::Fused
                            : request.stage == "converted" ? draw::Stage::Converted
                                                           : draw::Stage::Source;
  draw::Options options{request.method, stage, request.depth};
  if (!request.inputs.empty())
    options.example = bind_inputs(model, request.method, request.inputs, request.seed, request.options.limits);
  const draw::Picture picture(model, options);
  if (!output.empty()) picture.save(output);
  if (!request.tensorboard.empty()) picture.save_for_tensorboard(request.tensorboard);
  if (output.empty() && request.tensorboard.empty()) fmt::print("{}", picture.dot());
}

}  // namespace rush::cli
