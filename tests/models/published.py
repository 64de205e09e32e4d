"""Models with the keys and the arithmetic of published classes, from real layers or slow dense formulas.

Each is called as model(graph, x). `counts(graph)[i, j]` is the weight of the edges from j to i.
"""

from itertools import pairwise
from math import comb, cos, log, pi

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from bridge.datasets.libraries import import_dgl
from tests.checkpoints.making import apply, edges_of, library


class Net(nn.Module):
    """Modules under the given attribute names, and a function of (self, graph, x)."""

    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, nn.ModuleList(part) if isinstance(part, list) else part)

    def forward(self, graph, x, *more):
        return self.function(self, graph, x, *more)

    def drop(self, x):
        return F.dropout(x, 0.5, self.training)


def glorot(*shape):
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))


def counts(graph, loops=False):
    sources, targets = edges_of(graph, loops)
    weights = torch.tensor(1.0) if graph.edges.weights is None or loops else torch.tensor(graph.edges.weights)
    return torch.zeros(graph.n_nodes, graph.n_nodes).index_put((targets, sources), weights, accumulate=True)


def by_rows(matrix):
    return matrix / matrix.sum(1, keepdim=True).clamp(min=1e-9)


def symmetric(matrix, axis=1):
    factors = matrix.sum(axis).rsqrt().nan_to_num(posinf=0)
    return factors[:, None] * matrix * factors


def dgl_graph(graph, loops=False):
    return import_dgl().graph(tuple(edges_of(graph, loops)), num_nodes=graph.n_nodes)


def gcnii(n_in, width, n_out, convolve, layers, names=("lins", "convs")):
    def forward(net, graph, x):
        first, last = getattr(net, names[0])
        x = initial = first(net.drop(x)).relu()
        for layer in getattr(net, names[1]):
            x = convolve(layer, graph, net.drop(x), initial).relu()
        return last(net.drop(x))

    return Net(forward, **{names[0]: [nn.Linear(n_in, width), nn.Linear(width, n_out)], names[1]: layers})


def pyg_gcnii(n_in, width, n_out, alpha=0.1, theta=0.5, depth=4, **options):
    layers = [library("pyg").GCN2Conv(width, alpha, theta, theta and i + 1, **options) for i in range(depth)]
    return gcnii(n_in, width, n_out, lambda layer, graph, x, x0: layer(x, x0, edges_of(graph)), layers)


def dgl_gcnii(n_in, width, n_out, depth=4, **options):
    layers = [library("dgl").GCN2Conv(width, i + 1, **options) for i in range(depth)]
    return gcnii(n_in, width, n_out, lambda layer, graph, x, x0: layer(dgl_graph(graph, True), x, x0), layers)


def authors_gcnii(n_in, width, n_out, matrix, alpha=0.1, theta=0.5, depth=4, variant=False):
    def layer(beta):
        def forward(net, _, x, initial):
            mixed = (1 - alpha) * (got := matrix @ x) + alpha * initial
            return beta * (torch.hstack([got, initial]) if variant else mixed) @ net.weight + (1 - beta) * mixed

        return Net(forward, weight=glorot(width * (1 + variant), width))

    layers = [layer(log(theta / (i + 1) + 1)) for i in range(depth)]
    return gcnii(n_in, width, n_out, lambda layer, *given: layer(*given), layers, ("fcs", "convs"))


def agnn(n_in, width, n_out, name):
    def forward(net, graph, x):
        x = net.lin1(net.drop(x)).relu()
        for layer in (net.prop1, net.prop2):
            x = apply(layer, graph, x, loops=name == "dgl")
        return net.lin2(net.drop(x))

    first, second = library(name).AGNNConv(), library(name).AGNNConv()
    return Net(forward, lin2=nn.Linear(width, n_out), prop2=second, prop1=first, lin1=nn.Linear(n_in, width))


def learnt_filter(n_in, width, n_out, graph, basis, n=6):
    """GPR-GNN, BernNet or ChebNetII, each by the formula of its paper."""
    shift = symmetric(counts(graph, True)) if basis == "gpr" else symmetric(counts(graph).fill_diagonal_(0), axis=0)
    shift = shift.to_sparse()

    def repeated(x, sign, times):
        for _ in range(times):
            x = x + sign * (shift @ x)
        return x

    def propagate(net, _, x):
        theta, hops = net.temp.relu(), [x]
        if basis == "bernnet":
            terms = (repeated(repeated(x, -1, k), 1, n - 1 - k) * comb(n - 1, k) / 2 ** (n - 1) for k in range(n))
            return sum(map(torch.mul, theta, terms))
        for k in range(1, n):
            got = shift @ hops[-1]
            hops.append(got if basis == "gpr" else -got if k == 1 else -2 * got - hops[-2])
        if basis == "gpr":
            return sum(map(torch.mul, net.temp, hops))
        nodes = [cos((n - 0.5 - j) * pi / n) for j in range(n)]
        values = torch.tensor(np.polynomial.chebyshev.chebvander(nodes, n - 1), dtype=torch.float32)
        return sum(map(torch.mul, theta @ values * 2 / n, [x / 2, *hops[1:]]))

    def forward(net, graph, x):
        return net.prop1(graph, net.lin2(net.drop(net.lin1(net.drop(x)).relu())))

    start = torch.tensor([*(0.1 * 0.9**k for k in range(n - 1)), 0.9 ** (n - 1)]) if basis == "gpr" else torch.ones(n)
    layers = {"lin1": nn.Linear(n_in, width), "lin2": nn.Linear(width, n_out)}
    return Net(forward, **layers, prop1=Net(propagate, temp=nn.Parameter(start)))


def two_layers(first, second, names=("gc1", "gc2"), activation=F.relu, last=lambda x: x):
    def forward(net, graph, x):
        return last(getattr(net, names[1])(graph, net.drop(activation(getattr(net, names[0])(graph, x)))))

    return Net(forward, **dict(zip(names, (first, second), strict=True)))


def gcn_layer(n_in, n_out, matrix, style):
    """The ways in which people store a GCN layer of their own."""
    bias, linear = nn.Parameter(torch.zeros(n_out)), nn.Linear(n_in, n_out, bias=style != "bias apart")
    return {
        "pygcn": Net(lambda net, _, x: matrix @ (x @ net.weight) + net.bias, weight=glorot(n_in, n_out), bias=bias),
        "renamed": Net(lambda net, _, x: matrix @ (x @ net.W) + net.b, W=glorot(n_in, n_out), b=bias),
        "bias apart": Net(lambda net, _, x: matrix @ net.dense(x) + net.bias, dense=linear, bias=bias),
        "linear first": Net(lambda net, _, x: matrix @ net.linear(x), linear=linear),
        "as SGConv": Net(lambda net, _, x: matrix @ net.lin(x), lin=linear),
        "linear last": Net(lambda net, _, x: net.linear(matrix @ x), linear=linear),
    }[style]


def attended(graph, loops, scores_of, sent):
    """The softmax of `scores_of(sources, targets)` over each node's edges, and the sum of `sent` by it."""
    sources, targets = edges_of(graph, loops)
    powers = scores_of(sources, targets).exp()
    totals = powers.new_zeros(graph.n_nodes, *powers.shape[1:]).index_add(0, targets, powers)
    return torch.zeros_like(sent).index_add(0, targets, powers / totals[targets] * sent[sources])


def gat_head(n_in, n_out, style, loops=True):
    def masked(graph, h, own, other):
        scores = F.leaky_relu(h @ own + (h @ other).T, 0.2)
        return scores.masked_fill(counts(graph, loops) == 0, -9e15).softmax(dim=1) @ h

    def dense(net, graph, x):
        return masked(graph, x @ net.W, *net.a.chunk(2))

    def sparse(net, graph, x):
        h = x @ net.W
        return attended(graph, loops, lambda j, i: -F.leaky_relu(torch.hstack([h[i], h[j]]) @ net.a.T, 0.2), h)

    def renamed(net, graph, x):
        return masked(graph, x @ net.kernel, net.a1, net.a2) + net.bias

    def tutorial(net, graph, x):
        h = net.fc(x)
        return attended(graph, loops, lambda j, i: F.leaky_relu(net.attn_fc(torch.hstack([h[j], h[i]]))), h)

    matrix, bias, has_bias = glorot(n_in, n_out), nn.Parameter(torch.zeros(n_out)), style == "biased tutorial"
    if style.endswith("tutorial"):
        return Net(tutorial, fc=nn.Linear(n_in, n_out, has_bias), attn_fc=nn.Linear(2 * n_out, 1, has_bias))
    if style == "renamed":
        return Net(renamed, kernel=matrix, a1=glorot(n_out, 1), a2=glorot(n_out, 1), bias=bias)
    return (
        Net(dense, W=matrix, a=glorot(2 * n_out, 1))
        if style == "dense"
        else Net(sparse, W=matrix, a=glorot(1, 2 * n_out))
    )


def pygat(n_in, width, n_out, style, n_heads=3, loops=True):
    def forward(net, graph, x):
        x = net.drop(x)
        x = torch.hstack([F.elu(getattr(net, name)(graph, x)) for name in heads])
        return F.elu(net.out_att(graph, net.drop(x)))

    heads = {f"attention_{i}": gat_head(n_in, width, style, loops) for i in range(n_heads)}
    return Net(forward, **heads, out_att=gat_head(n_heads * width, n_out, style, loops))


def gat_of_head_lists(n_in, width, n_out, style, loops=False):
    def layer(a, b, n_heads, merge):
        heads = [gat_head(a, b, style, loops) for _ in range(n_heads)]
        return Net(lambda net, graph, x: merge([head(graph, x) for head in net.heads]), heads=heads)

    layers = layer(n_in, width, 2, torch.hstack), layer(2 * width, n_out, 2, lambda outs: sum(outs) / 2)
    return two_layers(*layers, ("layer1", "layer2"), F.elu)


def jknet(n_in, width, n_out, mode, depth=3):
    def forward(net, graph, x):
        outputs, g = [], dgl_graph(graph)
        for layer in net.layers:
            outputs.append(x := net.drop(layer(g, x).relu()))
        return net.output(import_dgl().ops.copy_u_sum(g, library("dgl").JumpingKnowledge(mode)(outputs)))

    layers = [library("dgl").GraphConv(a, width, allow_zero_in_degree=True) for a in (n_in, *[width] * (depth - 1))]
    return Net(forward, layers=layers, output=nn.Linear(width * (depth if mode == "cat" else 1), n_out))


def residual_module(kind, width, n_heads, loops):
    ops, is_sep = import_dgl().ops, kind.endswith("sep") or kind == "SAGE"
    softmax = import_dgl().nn.functional.edge_softmax

    def feed_forward(n_in):
        layers = {"linear_1": nn.Linear(n_in, 2 * width), "linear_2": nn.Linear(2 * width, width)}
        return Net(lambda net, _, x: net.linear_2(F.gelu(net.linear_1(x))), **layers)

    def forward(net, graph, x):
        g = dgl_graph(graph, loops)
        if kind.startswith("GT"):
            query, key, value = (getattr(net, f"attn_{part}")(x).view(len(x), n_heads, -1) for part in parts_of_gt)
            message = ops.u_mul_e_sum(g, value, softmax(g, ops.u_dot_v(g, query, key) / (width / n_heads) ** 0.5))
        elif kind.startswith("GAT"):
            x = net.input_linear(x)
            scores = F.leaky_relu(ops.u_add_v(g, net.attn_linear_u(x), net.attn_linear_v(x)), 0.2)
            message = ops.u_mul_e_sum(g, x.view(len(x), -1, n_heads), softmax(g, scores))
        else:
            scale = g.out_degrees()[:, None].rsqrt()
            message = ops.copy_u_mean(g, x) if is_sep else scale * ops.copy_u_sum(g, scale * x)
        x = torch.hstack([x, message.flatten(1)]) if is_sep else message.flatten(1)
        return net.output_linear(x) if kind.startswith("GT") else net.feed_forward_module(graph, x)

    if kind == "ResNet":
        return feed_forward(width)
    parts_of_gt, joined = ("query", "key", "value"), width * (1 + is_sep)
    if kind.startswith("GT"):
        linears = {f"attn_{part}": nn.Linear(width, width) for part in parts_of_gt}
        return Net(forward, **linears, output_linear=nn.Linear(joined, width))
    attention = {
        "input_linear": nn.Linear(width, width),
        "attn_linear_u": nn.Linear(width, n_heads),
        "attn_linear_v": nn.Linear(width, n_heads, bias=False),
    }
    return Net(forward, **(attention if kind.startswith("GAT") else {}), feed_forward_module=feed_forward(joined))


def benchmark_model(n_in, width, n_out, kind, norm=nn.LayerNorm, n_heads=2, depth=2):
    """A model of the heterophilous-graphs benchmark, whose graph has loops for GCN, GAT and GT."""

    def block(inner):
        module = residual_module(inner, width, n_heads, loops=kind in ("GCN", "GAT", "GT"))
        return Net(lambda net, g, x: x + net.module(g, net.normalization(x)), normalization=norm(width), module=module)

    def forward(net, graph, x):
        x = F.gelu(F.dropout(net.input_linear(x), 0.2, net.training))
        for module in net.residual_modules:
            x = module(graph, x)
        return net.output_linear(net.output_normalization(x))

    blocks = [block(inner) for inner in ([kind, "ResNet"] if kind.startswith("GT") else [kind]) * depth]
    ends = {"input_linear": nn.Linear(n_in, width), "output_linear": nn.Linear(width, n_out)}
    return Net(forward, **ends, residual_modules=blocks, output_normalization=norm(width))


def authors_linkx(n_in, width, n_out, graph, depth=2):
    def mlp(*widths):
        def forward(net, _, x):
            for linear, norm in zip(net.lins, net.bns, strict=False):
                x = norm(linear(x).relu())
            return net.lins[-1](x)

        lins = [nn.Linear(a, b) for a, b in pairwise(widths)]
        return Net(forward, lins=lins, bns=[nn.BatchNorm1d(n) for n in widths[1:-1]])

    def forward(net, graph, x):
        of_edges, of_nodes = net.mlpA(graph, rows), net.mlpX(graph, x)
        return net.mlp_final(graph, (net.W(torch.hstack([of_edges, of_nodes])) + of_edges + of_nodes).relu())

    rows, hidden = counts(graph).T, [width] * depth
    parts = {"mlpA": mlp(graph.n_nodes, *hidden), "mlpX": mlp(n_in, width), "mlp_final": mlp(*hidden, n_out)}
    return Net(forward, **parts, W=nn.Linear(2 * width, width))
