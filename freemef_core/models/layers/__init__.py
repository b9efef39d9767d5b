"""The paper's layers, from which both networks are built.

Maps are shaped (b, c, h, w): batch, channels, height, width. In the scan, l is the pixel's place in
row-major order, d the channel and n the state's dimension. H in the paper is `state` here.
"""
