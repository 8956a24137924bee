"""The usual edits of a copy do what their author expects."""

import numpy as np
import pytest
import torch
from torch import nn

import ddpg
import dqn
from helpers import SCRIPTS, each, edited, same_weights, tiny, trained


def fresh(script, **changes):
    return script.Agent(args := tiny(script, **changes), script.make_env(args))


def online(agent):
    return agent.actor if hasattr(agent, "actor") else agent.q


@each(SCRIPTS)
def test_gradient_clipping_clips(script):
    step, network = ("agent.critic_optimizer.step()", "critic") if script is ddpg else ("optimizer.step()", "q")
    mine = edited(script, f"    {step}", f"    nn.utils.clip_grad_norm_({network}.parameters(), 1e-3)\n    {step}")
    for module, clipped in [(mine, True), (script, False)]:
        agent, _ = trained(module, tiny(module))
        state = (agent.critic_optimizer if script is ddpg else agent.optimizer).state.values()
        assert (torch.cat([moments["exp_avg"].flatten() for moments in state]).norm() <= 1e-3) == clipped


@each([dqn, ddpg])
def test_initialising_each_linear_layer(script):
    network = online(fresh(script, hidden_sizes=(400, 100)))
    network.apply(lambda layer: nn.init.kaiming_normal_(layer.weight) if isinstance(layer, nn.Linear) else None)
    middle = [layer for layer in network.modules() if isinstance(layer, nn.Linear)][1]
    assert middle.weight.std().item() == pytest.approx((2 / 400) ** 0.5, rel=0.02)


@each([dqn, ddpg])
def test_other_weights_take_effect(script):
    mine, other, obs = online(fresh(script)), online(fresh(script, seed=2)), torch.randn(5, 3 if script is ddpg else 4)
    assert not torch.equal(mine(obs), other(obs))
    assert torch.equal(torch.func.functional_call(mine, other.state_dict(), obs), other(obs))
    mine.load_state_dict(other.state_dict(), assign=True)
    assert torch.equal(mine(obs), other(obs))


@each([dqn, ddpg])
def test_a_network_with_an_unused_and_a_frozen_parameter_trains(script):
    args = tiny(script)
    networks = [dqn.mlp(3, 1, args), dqn.mlp(4, 1, args)] if script is ddpg else [dqn.mlp(4, 2, args)]
    for network in networks:
        network.unused, network[0].bias.requires_grad = nn.Parameter(torch.ones(1)), False
    before = networks[0][-1].weight.clone()
    agent = script.Agent(args, env := script.make_env(args), networks if script is ddpg else networks[0])
    list(script.episodes(args, env, agent))
    assert networks[0].unused == 1 and not torch.equal(networks[0][-1].weight, before)


def test_another_optimizer_has_the_rate_that_is_logged():
    mine = edited(
        dqn, "Adam(self.q.parameters(), lr=args.learning_rate, fused=True)", "AdamW(self.q.parameters(), 0.3)"
    )
    agent, rows = trained(mine, tiny(mine, env_id="Lottery-v0"))
    assert [rows[i]["learning_rate"] for i in (0, 150)] == pytest.approx([0.3, 0.15])
    assert agent.optimizer.param_groups[0]["lr"] == rows[-1]["learning_rate"] == pytest.approx(0.001)


def test_the_exported_actor_is_the_policy():
    agent, _ = trained(ddpg, tiny(ddpg))
    agent.actor.network[-1].weight.data *= 30
    obs = agent.buffer.batch(np.arange(20)).obs
    exported = torch.export.export(agent.actor, (obs,)).module()
    np.testing.assert_allclose(exported(obs).detach(), [agent.act(state) for state in obs.numpy()], atol=1e-5)


def test_a_ready_buffer_is_used_though_it_is_empty():
    args, buffer = tiny(dqn), dqn.ReplayBuffer(7, np.zeros(4, np.float32), np.array(0), "cpu")
    agent = dqn.Agent(args, dqn.make_env(args), buffer=buffer)
    dqn.train(args, agent)
    assert buffer.added == 300 and not same_weights(agent.q.state_dict(), fresh(dqn).q.state_dict())
