#pragma once

#include <memory>

#include "archive/model_file.h"
#include "io/torch_archive.h"

namespace rush::archive::exported {

/// Reads what `torch.export.save` wrote in PyTorch 2.8 or later.
ModelFile read_program(const std::shared_ptr<const io::TorchArchive>& archive);

}  // namespace rush::archive::exported
