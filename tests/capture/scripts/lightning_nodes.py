"""A LightningModule around the model, with one batch that is the whole graph, and torchmetrics."""

import lightning
import torch
import toy
from torch.nn import functional as F
from torch.utils.data import DataLoader
from torchmetrics.classification import MulticlassAccuracy


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model, self.accuracy = toy.GCN(), MulticlassAccuracy(3)

    def scored(self, batch, part):
        return self.model(batch["x"], batch["adj"])[batch["masks"][part]], batch["y"][batch["masks"][part]]

    def training_step(self, batch):
        return F.cross_entropy(*self.scored(batch, 0))

    def validation_step(self, batch):
        self.log("val_acc", self.accuracy(*self.scored(batch, 1)), batch_size=1)

    def test_step(self, batch):
        self.accuracy.update(*self.scored(batch, 2))
        toy.keep({"state_dict": self.state_dict()}, *self.scored(batch, 2))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


x, y, edges = toy.graph()
loader = DataLoader([{"x": x, "y": y, "adj": toy.adjacency(edges), "masks": toy.masks()}], batch_size=None)
trainer = lightning.Trainer(max_epochs=12, accelerator="cpu", enable_progress_bar=False, logger=False)
trainer.fit(Classifier(), loader, loader)
trainer.test(dataloaders=loader, ckpt_path="best")
