"""Eq. 1 to 17 of the PREMIER paper, one visit and one drug at a time, with the weights of a fast model."""

import torch
from torch.nn.functional import elu, leaky_relu


def gru(rnn, inputs):
    (w_ir, w_iz, w_in), (w_hr, w_hz, w_hn) = rnn.weight_ih_l0.chunk(3), rnn.weight_hh_l0.chunk(3)
    (b_ir, b_iz, b_in), (b_hr, b_hz, b_hn) = rnn.bias_ih_l0.chunk(3), rnn.bias_hh_l0.chunk(3)
    h, states = torch.zeros_like(inputs[0]), []
    for x in inputs:
        r = torch.sigmoid(w_ir @ x + b_ir + w_hr @ h + b_hr)
        z = torch.sigmoid(w_iz @ x + b_iz + w_hz @ h + b_hz)
        h = (1 - z) * torch.tanh(w_in @ x + b_in + r * (w_hn @ h + b_hn)) + z * h
        states.append(h)
    return states


def response(attention, embedded):
    alpha = torch.cat([attention.phi(g) for g in gru(attention.visit_rnn, embedded)]).softmax(0)  # (1)
    beta = [torch.tanh(attention.psi(h)) for h in gru(attention.variable_rnn, embedded)]  # (2)
    return sum(alpha[i] * beta[i] * embedded[i] for i in range(len(embedded))), alpha, beta  # (3)


def graph_layer(w, a, nodes, adjacency):
    outputs = []
    for j in range(len(nodes)):
        neighbours = [k for k in range(len(nodes)) if adjacency[j][k] or k == j]
        scores = [torch.exp(leaky_relu(a @ torch.cat([w @ nodes[j], w @ nodes[k]]), 0.2)) for k in neighbours]
        delta = [score / sum(scores) for score in scores]  # (9)
        outputs.append(elu(sum(d * (w @ nodes[k]) for d, k in zip(delta, neighbours, strict=True))))
    return outputs


def graph(network, adjacency):
    identity = torch.eye(len(adjacency), dtype=network.first.dtype)
    heads = [
        graph_layer(w.T, network.first_attention.T.flatten(), identity, adjacency) for w in network.first
    ]
    first = [torch.cat(pair) for pair in zip(*heads, strict=True)]  # (8)
    second = graph_layer(
        network.second.weight, network.second_attention.T.flatten(), first, adjacency
    )  # (10)
    return torch.stack(second, dim=1)


def predict(model, visits, z_c, z_d):
    """ŷ and the five scores of section 3.3 for the last of `visits`: (d, p, m) multi-hot vectors."""
    t, (w1, w2, w3, w4), e_f = len(visits), model.w, model.output.weight
    d_e, p_e, m_e = ([model.embedding.T @ visit[source] for visit in visits] for source in range(3))

    def responses(i):
        r_d = response(model.diagnosis, d_e[:i])[0]
        return r_d, (response(model.procedure, p_e[:i])[0] if model.procedure else 0 * r_d)

    c = [r_d + w1 * r_p for r_d, r_p in map(responses, range(1, t + 1))]  # (4)
    v = torch.zeros_like(c[0])
    if t > 1:
        gamma = torch.stack([c[i] @ c[-1] for i in range(t - 1)]).softmax(0)  # (5)
        v = sum(gamma[i] * m_e[i] for i in range(t - 1))  # (6)
    q = c[-1] + w2 * v  # (7)
    lam = ((z_c + w3 * z_d).T @ q).softmax(0)  # (11)
    o = q + w4 * ((z_c + w3 * z_d) @ lam)  # (12)
    r_d, r_p = responses(t)
    scores = {
        "diagnosis": e_f @ r_d,
        "procedure": w1 * e_f @ r_p,
        "medication": w2 * e_f @ v,
        "cooccurrence": w4 * e_f @ z_c @ lam,
        "interaction": w4 * w3 * e_f @ z_d @ lam,
    }
    return torch.sigmoid(e_f @ o + model.output.bias), scores  # (13)


def loss(y_hats, ys, a_d, gammas):
    entropy = hinge = adverse = 0
    for y_hat, y in zip(y_hats, ys, strict=True):
        n = len(y)
        entropy -= sum(y[k] * y_hat[k].log() + (1 - y[k]) * (1 - y_hat[k]).log() for k in range(n))  # (14)
        given = [u for u in range(n) if y[u]]
        hinge += sum(max(0, 1 - (y_hat[u] - y_hat[k])) / len(given) for k in range(n) for u in given)  # (15)
        adverse += sum(a_d[j][k] * y_hat[j] * y_hat[k] for j in range(n) for k in range(j))  # (16)
    return gammas[0] * entropy + gammas[1] * hinge + gammas[2] * adverse  # (17)
