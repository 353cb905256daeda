#include "run/nesting.h"

#include "run/catalog.h"

const struct nesting *nesting_enter(const struct run *run, const struct nesting *outer,
                                    const struct text *region)
{
    g_mutex_lock(&run->private_->lock);
    struct nesting *nesting = keyed_get(&run->private_->nestings, nesting_key(outer, region));
    if (!nesting->region) {
        nesting->region = region;
        nesting->outer = outer && outer->recursive ? outer->outer : outer;
        nesting->recursive = nesting_has(outer, region);
    }
    g_mutex_unlock(&run->private_->lock);
    return nesting;
}
