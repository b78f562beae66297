"""Bayes' rule under a prior that the user states: in closed form where there is one, and else by quadrature."""
