"""The models of transformers and timm, made of keras-hub and Keras parts."""
