#pragma once

#include <memory>

#include "archive/model_file.h"
#include "io/torch_archive.h"

namespace rush::archive {

/// Reads what `torch.jit.save` wrote. The model keeps the archive, to read code and examples from on demand.
ModelFile read_torchscript(const std::shared_ptr<const io::TorchArchive>& archive, const Invoke& invoke);

}  // namespace rush::archive
