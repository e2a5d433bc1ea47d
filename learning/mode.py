"""Which networks a run trains."""

from environment import EnvSpec, GameSettings, UserError
from learning.config import CheckedSettings, Config


class ModeSettings(CheckedSettings):
    """What is trained (with none of these: one best response for each opponent)"""

    joint_training: bool = False
    """One actor and critic for the whole pool."""
    latent_training: bool = False
    """A history encoder and one actor that is conditioned on its latent."""
    e2e_obj: bool = False
    """Train the encoder and latent actor on reward."""
    recon_obj: bool = False
    """Train them by VBPE to act as the pretrained best responses do."""
    value_obj: bool = False
    """Train them by VBPE to reach the best responses' values. On an individual PPO_ run, train
    the Q head that this needs."""
    use_latent_critic: bool = False
    """One critic that sees the latent, in place of one critic for each opponent."""
    use_meta_episode: bool = False
    """A period is one long episode for returns and recurrent state."""

    @property
    def individual(self) -> bool:
        return not (self.joint_training or self.latent_training)

    @property
    def from_best_responses(self) -> bool:
        return self.latent_training and (self.recon_obj or self.value_obj)

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[GameSettings].num_policies > 1:
            self.needs("--num-policies 1", "joint_training", "latent_training", "use_meta_episode")
        if spec.self_play_policies > 1:
            self.needs("--no-separate-model", "joint_training", "latent_training")
        if spec.learning_seats:
            self.needs("--multi-agent 1", "recon_obj", "value_obj")
        if self.joint_training:
            self.needs("--no-joint-training", "latent_training", "value_obj")
        if not self.latent_training:
            self.needs("--latent-training", "e2e_obj", "recon_obj", "use_latent_critic")
        elif self.from_best_responses:
            self.needs("dropping --recon-obj and --value-obj", "e2e_obj", "use_latent_critic")
        elif not self.e2e_obj:
            raise UserError("--latent-training needs one of --e2e-obj, --recon-obj, --value-obj.")
