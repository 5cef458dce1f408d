import numpy as np


def torch_lstm(network):
    """A torch.nn.LSTM with a pen's weights."""
    import torch

    def reordered(weights):
        admit, forget, emit, candidate = np.split(weights.T, 4)
        return torch.from_numpy(np.concatenate([admit, forget, candidate, emit]))

    lstm = torch.nn.LSTM(len(network.input_weights), network.size)
    lstm.load_state_dict(
        {
            "weight_ih_l0": reordered(network.input_weights),
            "weight_hh_l0": reordered(network.hidden_weights),
            "bias_ih_l0": reordered(network.gate_biases),
            "bias_hh_l0": torch.zeros(4 * network.size),
        }
    )
    return lstm
