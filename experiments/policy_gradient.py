"""Are the two policy gradient theorems right, and which estimate is noisier? python -m experiments.policy_gradient

The problem has a closed form. In state s of three, an action a ∈ ℝᵈ pays −|a − c_s|². The next state is drawn from
row s of P₁ with probability g(a) = exp(−|a|²/2d), and otherwise from row s of P₀, so actions also steer the states.
The policy is a = θ_s + σξ with ξ standard normal; σ = 0 makes it deterministic.
"""

import numpy as np

from experiments.common import save
from plainrl.plot import COLORS, band, panels

STATES, GAMMA, SIGMA = 3, 0.9, 0.3


class Problem:
    def __init__(self, dimension: int, seed: int) -> None:
        self.rng, self.d = np.random.default_rng(seed), dimension
        self.centres, self.theta = self.rng.normal(size=(2, STATES, dimension))
        self.p0, self.p1 = self.rng.dirichlet(np.ones(STATES), size=(2, STATES))
        self.start = np.eye(STATES)[0]

    def chain(self, theta: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
        """The expected reward in each state, and the transition matrix, under the policy."""
        widening = 1 + sigma**2 / self.d
        g = widening ** (-self.d / 2) * np.exp(-(theta**2).sum(axis=1, keepdims=True) / (2 * self.d * widening))
        return -((theta - self.centres) ** 2).sum(axis=1) - self.d * sigma**2, g * self.p1 + (1 - g) * self.p0

    def values(self, theta: np.ndarray, sigma: float) -> np.ndarray:
        rewards, transitions = self.chain(theta, sigma)
        return np.linalg.solve(np.eye(STATES) - GAMMA * transitions, rewards)

    def visitation(self, sigma: float) -> np.ndarray:
        # [DPG-visitation]  ρ(s) = Σ_t γᵗ P(S_t = s)
        transitions = self.chain(self.theta, sigma)[1]
        return sum(
            (GAMMA**t * self.start @ np.linalg.matrix_power(transitions, t) for t in range(300)), np.zeros(STATES)
        )

    def finite_differences(self, sigma: float) -> np.ndarray:
        """∇_θ J for J = V(s₀), without either theorem."""
        nudges = 1e-5 * np.eye(self.theta.size).reshape(-1, *self.theta.shape)
        changes = [self.values(self.theta + h, sigma)[0] - self.values(self.theta - h, sigma)[0] for h in nudges]
        return np.reshape(changes, self.theta.shape) / 2e-5

    def q(self, s: np.ndarray, a: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
        """Q(s, a) and ∇_a Q(s, a)."""
        v, g = self.values(self.theta, sigma), np.exp(-(a**2).sum(axis=1) / (2 * self.d))
        miss, gain = a - self.centres[s], GAMMA * g * ((self.p1 - self.p0) @ v)[s]
        return -(miss**2).sum(axis=1) + GAMMA * (self.p0 @ v)[s] + gain, -2 * miss - gain[:, None] * a / self.d

    def estimates(self, count: int, sigma: float, baseline: bool = True) -> np.ndarray:
        """Estimates of ∇_θ J from one sample each."""
        s = self.rng.choice(STATES, size=count, p=(1 - GAMMA) * self.visitation(sigma))
        xi = self.rng.normal(size=(count, self.d))
        q, dq_da = self.q(s, self.theta[s] + sigma * xi, sigma)
        if sigma:  # noqa: SIM108
            # [SPG-theorem]  ∇_θ J = E_{s∼ρ, a∼π}[Q(s, a) ∇_θ log π(a|s)]; subtracting V(s) keeps the mean
            terms = (q - baseline * self.values(self.theta, sigma)[s])[:, None] * xi / sigma
        else:
            # [DPG-theorem]  ∇_θ J = E_{s∼ρ}[∇_a Q(s, a)|_{a=μ(s)} ∇_θ μ(s)]
            terms = dq_da  # here ∇_θ μ(s) picks out θ_s
        return np.eye(STATES)[s][:, :, None] * terms[:, None, :] / (1 - GAMMA)


def main() -> None:
    figure, (match, noise) = panels(2)
    problems = [Problem(2, seed) for seed in range(5)]
    for label, sigma, color, marker in [("stochastic", SIGMA, "black", "o"), ("deterministic", 0, COLORS["ddpg"], "x")]:
        exact = np.ravel([problem.finite_differences(sigma) for problem in problems])
        estimated = np.ravel([problem.estimates(500_000, sigma).mean(axis=0) for problem in problems])
        match.plot(exact, estimated, marker, color=color, label=label, fillstyle="none")
        print(f"{label}: relative error {np.linalg.norm(estimated - exact) / np.linalg.norm(exact):.4f}")
    print(f"(1 − γ) Σ ρ = {(1 - GAMMA) * problems[0].visitation(0).sum():.12f}")
    match.axline((0, 0), slope=1, color="gray", linewidth=0.8)
    match.set(title="Both theorems hold", xlabel="∂J/∂θ by finite differences", ylabel="∂J/∂θ by the theorem")

    powers = np.arange(8)
    cases = [("stochastic", SIGMA, False, "black", "-"), ("stochastic, minus V(s)", SIGMA, True, "black", "--")]
    for label, sigma, baseline, color, style in [*cases, ("deterministic", 0, False, COLORS["ddpg"], "-")]:
        ratios = np.zeros((10, len(powers)))
        for seed, power in np.ndindex(ratios.shape):
            problem = Problem(2**power, seed)
            variance = problem.estimates(5000, sigma, baseline).var(axis=0).sum()
            ratios[seed, power] = np.log10(variance / (problem.finite_differences(sigma) ** 2).sum())
        band(noise, [(powers, seed) for seed in ratios], label, color, style)
        print(label, dict(zip((2**powers).tolist(), (10 ** ratios.mean(axis=0)).round(1).tolist(), strict=True)))
    noise.set_xticks(powers, map(str, 2**powers))
    noise.set(title="Noise of one sample", xlabel="dimension of the action", ylabel="log₁₀ (variance / |∇J|²)")
    for ax in (match, noise):
        ax.legend(frameon=False, fontsize="small")
    save(figure, "policy_gradient")


if __name__ == "__main__":
    main()
