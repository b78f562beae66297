"""The named families: plain maximum-likelihood or moment fits, as in the literature."""
