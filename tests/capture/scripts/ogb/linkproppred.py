"""Has the interface of OGB's evaluator, whose own package asks the network for its version when it is imported."""


class Evaluator:
    def eval(self, given):
        return {"hits@10": float((given["y_pred_pos"] > given["y_pred_neg"].topk(10)[0][-1]).float().mean())}
