"""Trains a policy with PPO to steer a point to the origin, with its experience in TensorDicts.

It is written for PyTorch and tensordict. To run it on Rushlight, change the imports:

    import rushlight as torch
    from rushlight import TensorDict, TensorDictModule, TensorDictSequential, nn
    from rushlight.distributions import Normal
"""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torch.distributions import Normal

WORLDS, STEPS, ROUNDS, EPOCHS, BATCH = 32, 16, 8, 3, 128
DISCOUNT, SMOOTHING, CLIP = 0.9, 0.9, 0.2

# NumPy's numbers are the same under both libraries.
random = np.random.default_rng(0)


def noise(*shape: int) -> Any:
    return torch.from_numpy(random.standard_normal(shape, dtype=np.float32))


def network(outputs: int) -> Any:
    layers = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, outputs))
    weights = TensorDict.from_module(layers).data
    for key in sorted(weights.keys(True, True)):
        weights[key].copy_(noise(*weights[key].shape) * 0.2)
    return layers


agent = TensorDictSequential(
    TensorDictModule(network(2), in_keys=["position"], out_keys=["mean"]),
    TensorDictModule(network(1), in_keys=["position"], out_keys=["value"]),
)
log_scale = nn.Parameter(torch.full((2,), -0.5))
parameters = [*agent.parameters(), log_scale]
optimizer = torch.optim.Adam(parameters, lr=0.01)


def policy(td: Any) -> Any:
    return Normal(agent(td)["mean"], log_scale.exp())


def collect() -> Any:
    position, steps = noise(WORLDS, 2) * 2, []
    for _ in range(STEPS):
        step = TensorDict(position=position, batch_size=[WORLDS])
        choices = policy(step)
        step["action"] = choices.mean + choices.stddev * noise(WORLDS, 2)
        step["log_prob"] = choices.log_prob(step["action"]).sum(-1, keepdim=True)
        position = position + 0.3 * step["action"].clamp(-1, 1)
        progress = step["position"].norm(dim=-1, keepdim=True) - position.norm(dim=-1, keepdim=True)
        step["next"] = {"position": position, "reward": progress}
        steps.append(step)
    rollout = torch.stack(steps, 1).refine_names("world", "time")
    agent(rollout["next"])

    errors = rollout["next", "reward"] + DISCOUNT * rollout["next", "value"] - rollout["value"]
    advantage = torch.zeros_like(errors)
    for time in reversed(range(STEPS)):
        later = advantage[:, time + 1] if time + 1 < STEPS else 0
        advantage[:, time] = errors[:, time] + DISCOUNT * SMOOTHING * later
    return rollout.update({"advantage": advantage, "target": advantage + rollout["value"]})


def losses_of(batch: Any) -> Any:
    fresh = batch.select("position")
    choices = policy(fresh)
    ratio = (choices.log_prob(batch["action"]).sum(-1, keepdim=True) - batch["log_prob"]).exp()
    advantage = (batch["advantage"] - batch["advantage"].mean()) / (batch["advantage"].std() + 1e-8)
    return TensorDict(
        policy=-torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean(),
        value=nn.functional.smooth_l1_loss(fresh["value"], batch["target"]),
        entropy=-0.01 * choices.entropy().mean(),
    )


for _ in range(ROUNDS):
    with torch.no_grad():
        experience, history = collect().flatten(), []
    for _ in range(EPOCHS):
        for batch in experience[torch.from_numpy(random.permutation(len(experience)))].split(BATCH):
            losses = losses_of(batch)
            optimizer.zero_grad()
            losses.sum(reduce=True).backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            history.append(losses.detach())
    means = torch.stack(history).mean().set("reward", experience["next", "reward"].mean())
    print(*(f"{name} {value.item():.6f}" for name, value in means.items(sort=True)))
