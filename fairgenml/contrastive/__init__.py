"""FairContrast (Tayebi et al., arXiv:2510.02017): fairer representations by contrastive learning."""

from fairgenml.contrastive._classifier import FairContrastClassifier

__all__ = ["FairContrastClassifier"]
