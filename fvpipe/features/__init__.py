"""Image -> descriptors -> PCA -> GMM -> Fisher vector (section 5.1). Arrays in, arrays out."""
