"""How each kind of network is driven, from a calibrated bracket to full-size light."""
