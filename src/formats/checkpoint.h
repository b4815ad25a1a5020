#pragma once

#include "base/mapped_file.h"
#include "formats/torch_archive.h"

namespace rush::io {

/// What `torch.save` wrote, in the zip format of PyTorch 1.6 and later.
Value read_checkpoint(const TorchArchive& archive);

/// The same in the format before it, whose tensors are copied.
Value read_legacy_checkpoint(const Bytes& file);

}  // namespace rush::io
