"""The backtest and the forecast."""
