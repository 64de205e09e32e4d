"""Takes its rows after the outputs have left torch, and evaluates only at some epochs in the middle."""

import torch
import toy
from sklearn.metrics import accuracy_score


def main():
    x, y, edges = toy.graph()
    adj, split = toy.adjacency(edges), dict(zip(("train", "valid", "test"), toy.masks(), strict=True))
    model, criterion = toy.GCN(), torch.nn.NLLLoss()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for epoch in range(30):
        model.train()
        optimiser.zero_grad()
        criterion(model(x, adj).log_softmax(1)[split["train"]], y[split["train"]]).backward()
        optimiser.step()
        if epoch % 10 == 5:
            with torch.no_grad():
                logits = model.eval()(x, adj, 2).numpy()
            print({name: accuracy_score(y.numpy()[mask], logits[mask].argmax(1)) for name, mask in split.items()})
            toy.keep(model.state_dict(), logits[split["test"]], y[split["test"]])


if __name__ == "__main__":
    main()
