"""--compile gives the eager run's weights: for the five scripts, for edited copies, and after a resume."""

import pytest
import torch

import ddpg
import dqn
from helpers import SCRIPTS, each, edited, tiny, trained
from plainrl import compiled
from plainrl.run import run
from test_resume import FLAGS, assert_equal_to_plain, plain, stop_at

ADAM = "Adam(self.q.parameters(), lr=args.learning_rate, fused=True)"
STEP = "    optimizer.step()\n"
RATE = 'group["lr"] = linear_schedule(first_lr, 0.0, agent.step, total)'
LEARN = "stats = learn(batch, agent.q, agent.q_target, agent.optimizer, args.gamma)"
COUNT = "                agent.updates += 1\n"
TARGET = "    y = td_target(batch, q_target, gamma)\n"
BATCH = "class Batch(NamedTuple):\n"
MODEL = "        self.model = self.q"


def scheduler(name):
    return [RATE, "pass", MODEL, f"        self.scheduler = torch.optim.lr_scheduler.{name}\n{MODEL}"]


def argument(name, value):
    return ["gamma: float) -> dict", f"gamma: float, {name}) -> dict", LEARN, f"{LEARN[:-1]}, {value})"]


REPLAYED = {
    "AdamW": [ADAM, "AdamW(self.q.parameters(), amsgrad=True)"],
    "weight decay": [ADAM, "Adam(self.q.parameters(), weight_decay=0.1)"],
    "SGD": [ADAM, "SGD(self.q.parameters(), 0.05, momentum=0.9, nesterov=True, weight_decay=0.1)"],
    "RMSprop": [ADAM, "RMSprop(self.q.parameters(), 0.001, centered=True)"],
    "Adagrad": [ADAM, "Adagrad(self.q.parameters())"],
    "clipping": [STEP, f"    nn.utils.clip_grad_norm_(q.parameters(), 0.1)\n{STEP}"],
    "a scheduler": [
        *scheduler("StepLR(self.optimizer, 5, 0.5)"),
        COUNT,
        f"                agent.scheduler.step()\n{COUNT}",
    ],
    "a rate from 0": [RATE, 'group["lr"] = 1e-3 * max(agent.updates - 5, 0)'],
    "a float that changes": ["agent.optimizer, args.gamma)", "agent.optimizer, 1 / agent.step)"],
    "a float in a branch": [TARGET, f"    gamma = 0.5 if gamma > 0.9 else gamma\n{TARGET}"],
    "a flag": [
        *argument("half", "half=agent.updates % 2 == 0"),
        TARGET,
        f"    gamma = gamma / 2 if half else gamma\n{TARGET}",
    ],
    "a global that changes late": [
        *(BATCH, f"LATE = [False]\n{BATCH}", TARGET, f"    gamma = 0 if LATE[0] else gamma\n{TARGET}"),
        *(COUNT, f"{COUNT}                LATE[0] = agent.updates > 20\n"),
    ],
    "a layer that is frozen late": [
        COUNT,
        f"{COUNT}                agent.q.network[0].requires_grad_(agent.updates < 20)\n",
    ],
    "a network that is replaced": [
        COUNT,
        f"{COUNT}                if agent.updates == 20: agent.q_target.network = mlp(4, 2, args)\n",
    ],
    "BatchNorm": [
        *(
            "nn.LayerNorm(width, elementwise_affine=False)",
            "nn.BatchNorm1d(width)",
            "Linear(inputs, width)",
            "Linear(inputs, width, False)",
        ),
        *(
            MODEL,
            f"        self.q.eval(), self.q_target.eval()\n{MODEL}",
            LEARN,
            f"agent.q.train(); {LEARN}; agent.q.eval()",
        ),
    ],
}
LEFT_EAGER = {
    "a counter": [BATCH, f"N = [0]\n{BATCH}", TARGET, f"    N[0] += 1\n    gamma *= N[0] < 20\n{TARGET}"],
    "a NumPy generator": [
        BATCH,
        f"RNG = np.random.default_rng(0)\n{BATCH}",
        TARGET,
        f"    gamma *= RNG.random()\n{TARGET}",
    ],
    "an attribute that keeps changing": [
        *(
            TARGET,
            f"    gamma = gamma / getattr(q, 'age', 1)\n{TARGET}",
            COUNT,
            f"{COUNT}                agent.q.age = agent.step\n",
        )
    ],
    "a scheduler inside": [
        *scheduler("StepLR(self.optimizer, 5, 0.5)"),
        *(*argument("scheduler", "agent.scheduler"), STEP, f"{STEP}    scheduler.step()\n"),
    ],
    "a scheduler of the momentum": [
        *(*scheduler("OneCycleLR(self.optimizer, 0.01, 40)"), COUNT, f"                agent.scheduler.step()\n{COUNT}")
    ],
    "RAdam": [ADAM, "RAdam(self.q.parameters())"],
}


def assert_compiled_equals_eager(make_script, **changes):
    """Each run gets a freshly loaded script, since some of them keep state in globals."""
    settings = dict(total_timesteps=80, train_frequency=1, max_episode_steps=10) | changes
    eager, eager_rows = trained(script := make_script("eager.py"), tiny(script, **settings))
    fast, fast_rows = trained(script := make_script("fast.py"), tiny(script, compile=True, **settings))
    assert fast.updates == eager.updates > 20
    torch.testing.assert_close(fast.model.state_dict(), eager.model.state_dict(), atol=1e-4, rtol=1e-4)
    assert fast_rows[-1] == pytest.approx(eager_rows[-1], rel=1e-3)


@each(SCRIPTS)
def test_compiled_updates_equal_eager_ones_to_rounding(script, monkeypatch, capsys):
    built, runner = [], compiled.runner
    monkeypatch.setattr(compiled, "runner", lambda *given: built.append(given) or runner(*given))
    assert_compiled_equals_eager(lambda _: script)
    assert len(built) == 2  # acting and the update, while every schedule moved
    assert "--compile" not in capsys.readouterr().err


@pytest.mark.parametrize("edit", REPLAYED)
def test_an_edit_is_compiled_and_takes_effect(edit, capsys):
    assert_compiled_equals_eager(lambda path: edited(dqn, *REPLAYED[edit], path=path))
    assert "--compile" not in capsys.readouterr().err


@pytest.mark.parametrize("edit", LEFT_EAGER)
def test_an_edit_that_cannot_be_replayed_takes_effect_too(edit, capsys, without_inductor):
    assert_compiled_equals_eager(lambda path: edited(dqn, *LEFT_EAGER[edit], path=path))
    assert capsys.readouterr().err.count("--compile leaves `update` uncompiled") == 1


def test_code_from_the_disk_is_that_of_the_same_function_and_no_other(monkeypatch):
    for factor in (2, 3, 2):
        monkeypatch.setattr(compiled, "COMPILED", {})  # as in a new process
        assert compiled.Replayed(lambda x, k: x * k).call(torch.ones(1), factor) == factor


def test_noise_is_drawn_afresh_from_torchs_generator():
    noisy = compiled.Replayed(lambda x: x + 2 * torch.randn_like(x)).call
    torch.manual_seed(0)
    first, second = noisy(torch.ones(20_000)), noisy(torch.ones(20_000))
    assert (first.mean().item(), first.std().item()) == pytest.approx((1, 2), abs=0.05)
    assert abs(torch.corrcoef(torch.stack([first, second]))[0, 1]) < 0.03
    torch.manual_seed(0)
    assert torch.equal(noisy(torch.ones(20_000)), first)  # so making the recording drew nothing


@pytest.mark.parametrize("name", ["per_dqn.py", "ddpg.py", "mine.py"])
def test_a_compiled_run_resumes_exactly(name):
    edited(
        ddpg,
        "    y = td_target(",
        "    batch = batch._replace(reward=batch.reward + torch.randn_like(batch.reward))\n    y = td_target(",
    )
    command = [name, *FLAGS, "--compile"]
    stop_at(200, command)
    run([*command, "--run-dir", "run"])
    plain(*command)
    assert_equal_to_plain()


@pytest.mark.skipif(not compiled.onednn_is_faster(), reason="on this CPU the switch is never set")
@pytest.mark.parametrize(
    ("function", "shapes"), [(torch.mm, [(256, 256), (256, 256)]), (torch.conv2d, [(32, 16, 9, 9), (32, 16, 4, 4)])]
)
def test_wide_layers_keep_float32_precision(function, shapes):
    torch.manual_seed(0)
    a, b = map(torch.randn, shapes)
    product = compiled.with_onednn(function)(a, b)
    assert (product - function(a.double(), b.double())).abs().max() < 2e-4  # bfloat16 would err by about 0.15
    assert torch.backends.mkldnn.matmul.fp32_precision == "none"  # and the user's own code is not affected


def test_wide_networks_give_the_eager_weights(monkeypatch):
    switched, with_onednn = [], compiled.with_onednn
    monkeypatch.setattr(compiled, "with_onednn", lambda code: switched.append(code) or with_onednn(code))
    sgd = [ADAM, "SGD(self.q.parameters(), 0.01)"]  # Adam would magnify the rounding of gradients near 0
    assert_compiled_equals_eager(lambda path: edited(dqn, *sgd, path=path), hidden_sizes=(256, 256), batch_size=128)
    assert len(switched) == 1
