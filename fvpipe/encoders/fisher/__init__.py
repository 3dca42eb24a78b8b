"""Image -> descriptors -> PCA -> GMM -> Fisher vector."""
