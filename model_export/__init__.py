"""The desktop stage: data sets, training, evaluation, quantisation and bundling."""
