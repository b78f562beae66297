"""The Gibbs sampler, its built-in models and its checks of mixing."""
