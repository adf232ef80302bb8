"""hvdb's store on Qdrant: embedded (`edge`), or a server or cluster (`client`)."""
