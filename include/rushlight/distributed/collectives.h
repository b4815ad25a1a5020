#pragma once

#include <chrono>
#include <vector>

#include "rushlight/core/tensor.h"
#include "rushlight/distributed/reduce_op.h"

// The processes that `mpirun` started, with the names of `torch.distributed`. See docs/distributed.md.
//
// Every rank must make the same collective calls in the same order. A call throws if another rank makes a different
// one, has left, or doesn't come in time. Gradients don't flow through them.

namespace rush::distributed {

/// Joins the other ranks, for which it loads the MPI plug-in. A process that no launcher started is a group of one,
/// and needs no MPI. `timeout` is the longest that a later call waits.
void init_process_group(std::chrono::duration<double> timeout = std::chrono::minutes(30));
/// Waits until every rank leaves or makes its next call, which then throws. A program that exits with status 0 does
/// this by itself.
void destroy_process_group();
bool is_initialized();

int get_rank();
int get_world_size();

/// Returns when every rank has called it.
void barrier();
/// Overwrites each rank's tensor with the same combination of them all.
void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::Sum);
/// Overwrites each rank's tensor with that of rank `source`.
void broadcast(const Tensor& tensor, int source);
/// Each rank's tensor, in the order of the ranks, on the CPU. They must be of one dtype and shape.
std::vector<Tensor> all_gather(const Tensor& tensor);

}  // namespace rush::distributed
