joint_training: true
recurrent_policy: true
share_actor_critic: true
rnn_hidden_dim: 128
rnn_chunk_length: 20
