#pragma once

#include <memory>

#include "formats/torch_archive.h"
#include "program/ir/model_file.h"

namespace rush::archive::exported {

/// Reads what `torch.export.save` wrote in PyTorch 2.8 or later.
ModelFile read_program(const std::shared_ptr<const io::TorchArchive>& archive);

}  // namespace rush::archive::exported
