"""What every layer needs: array types, input checks, threads and wording."""
