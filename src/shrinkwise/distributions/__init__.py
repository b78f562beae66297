"""Components, mixtures and the posteriors built from them."""
