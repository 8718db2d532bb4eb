"""A handle on a collection. Each module here holds its calls for one job."""

from pathwood.collection.encoding import Encoding
from pathwood.collection.feedback import Feedback
from pathwood.collection.items import Items
from pathwood.collection.learning import Learning
from pathwood.collection.searching import Searching


class Collection(Items, Searching, Feedback, Learning, Encoding):
    """A handle that was opened by an alias has that as its name, and follows it when repointed."""
