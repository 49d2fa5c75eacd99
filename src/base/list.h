#ifndef TALKMAP_BASE_LIST_H
#define TALKMAP_BASE_LIST_H

#include <stdbool.h>

/* A circular list whose links live inside its items. The same type is the head and a link; both need `list_init`. */
struct list {
    struct list *next;
    struct list *previous;
};

/* The body may remove `link`, and no other. */
#define list_for_each(link, head)                                                                                      \
    for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head);                           \
         (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

/* For a link, this tells that it is in no list. */
static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Moves `link` to the end of `head`, from whichever list it was in. */
static inline void list_move_to_end(struct list *head, struct list *link)
{
    list_remove(link);
    link->previous = head->previous;
    link->next = head;
    head->previous->next = link;
    head->previous = link;
}

#endif
