#pragma once

#include <memory>

#include "formats/torch_archive.h"
#include "program/ir/model_file.h"

namespace rush::archive {

/// Reads what `torch.jit.save` wrote. The model keeps the archive, to read code and examples from on demand.
ModelFile read_torchscript(const std::shared_ptr<const io::TorchArchive>& archive, const Invoke& invoke);

}  // namespace rush::archive
