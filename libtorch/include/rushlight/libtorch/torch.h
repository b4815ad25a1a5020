#pragma once

// What <torch/torch.h> gives: all of <torch/script.h>, and the front end for models that are written in C++.

#include "rushlight/libtorch/nn/activations.h"
#include "rushlight/libtorch/nn/containers.h"
#include "rushlight/libtorch/nn/convolutions.h"
#include "rushlight/libtorch/nn/linear.h"
#include "rushlight/libtorch/nn/losses.h"
#include "rushlight/libtorch/nn/normalization.h"
#include "rushlight/libtorch/nn/recurrent.h"
#include "rushlight/libtorch/nn/resizing.h"
#include "rushlight/libtorch/optim.h"
#include "rushlight/libtorch/script.h"
