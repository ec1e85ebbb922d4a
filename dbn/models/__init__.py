"""The estimators, and the two training loops behind them."""
