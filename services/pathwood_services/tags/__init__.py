"""Tag completion: the tags that an image lacks, from those it has and from its pixels."""
