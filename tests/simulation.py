"""Plays MPI programs on an imagined machine, so that every time in their runs is known.

Each method takes its ranks through one exchange, and they must be called in a causal order."""

MICROSECOND, MILLISECOND = 10**3, 10**6
START = 3 * MICROSECOND  # the writer's own MPI_Init and window come before it
NO_PEER = -5


class Simulation:
    """Every call takes `latency` once it has what it needs. Times are in nanoseconds."""

    def __init__(self, ranks, latency=2 * MICROSECOND):
        self.ranks, self.latency = range(ranks), latency
        self.now = [START] * ranks
        self.waited = 0
        self.lines = []

    @property
    def length(self):
        return max(self.now) - START

    def work(self, rank, time):
        self.now[rank] += int(time)

    def call(self, rank, name, peer=NO_PEER, needs=0):
        """Returns when it began. It waits until `needs`."""
        begin = self.now[rank]
        self.waited += max(needs - begin, 0)
        end = max(begin, needs) + self.latency
        self.lines.append(f"{rank} MPI_{name} {begin} {end} {peer}\n")
        self.now[rank] = end + 1
        return begin

    # In these, the rank `waiter` cannot go on before the rank `late` has come.

    def late_sender(self, late, waiter):
        self.call(waiter, "Recv", late, needs=self.call(late, "Send", waiter))

    def late_receiver(self, late, waiter):
        sent = self.now[waiter]
        self.call(waiter, "Send", late, needs=self.call(late, "Recv", waiter, needs=sent))

    def late_post(self, late, waiter):
        self._epoch(origin=waiter, target=late)

    def late_complete(self, late, waiter):
        self._epoch(origin=late, target=waiter)

    def _epoch(self, origin, target):
        self.call(origin, "Win_start", target, needs=self.call(target, "Win_post", origin))
        self.call(origin, "Put", target)
        self.call(target, "Win_wait", needs=self.call(origin, "Win_complete"))

    def lock(self, rank):
        """Takes the lock that lock_contention() passes on."""
        self.call(rank, "Win_lock", rank)

    def lock_contention(self, late, waiter):
        self.call(late, "Win_unlock", late)
        self.call(waiter, "Win_lock", late, needs=self.now[late])
        self.call(waiter, "Put", late)
        self.call(waiter, "Win_unlock", late)

    def wait_for_progress(self, late, waiter):
        self.call(waiter, "Win_lock", late)
        self.call(waiter, "Put", late)
        self.call(waiter, "Win_unlock", late, needs=self.now[late])

    def collective(self, name):
        last = max(self.now)
        for rank in self.ranks:
            self.call(rank, name, needs=last)

    def broadcast(self, root):
        sent = self.now[root]
        for rank in self.ranks:
            self.call(rank, "Bcast", root, needs=sent)

    def halo(self):
        """Each rank sends to both its neighbours in a line, and then receives from them."""
        pairs = [(rank, rank + step) for step in (1, -1) for rank in self.ranks
                 if rank + step in self.ranks]
        sent = [self.call(sender, "Send", receiver) for sender, receiver in pairs]
        for (sender, receiver), time in zip(pairs, sent):
            self.call(receiver, "Recv", sender, needs=time)

    def run(self, synthesize, folder, killed=False):
        """Ends the program, and returns its run."""
        ends = [f"{rank} MPI_Finalize {now} {now + 1} 0\n" for rank, now in enumerate(self.now)]
        script = folder / "script"
        script.write_text("".join(self.lines + ([] if killed else ends)))
        return synthesize("scripted", ranks=len(self.ranks), script=script,
                          **{"killed": True} if killed else {})
