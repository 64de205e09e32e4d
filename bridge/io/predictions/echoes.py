from bridge.io.predictions.fit import echoes_scores as echoes_scores
