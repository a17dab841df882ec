#include "ops/text/regex_syntax.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "ops/text/text.h"

enum {
    /* No item grows more than sevenfold, and a repetition may write it twice. */
    MOST_GROWTH = 16,
    NO_ATOM = -1,
};

static const char digits[] = "0123456789";

typedef struct flags {
    bool caseless;
    bool multiline;
} flags;

typedef struct translator {
    const char *next;
    char *text;
    int64_t length;
    int64_t atom;  /* where in `text` the last item starts, if it matches one character */
    flags *groups; /* for the whole pattern, and then each group that is open */
    int64_t depth;
} translator;

static void write_text(translator *self, const char *text)
{
    memcpy(self->text + self->length, text, strlen(text));
    self->length += (int64_t)strlen(text);
}

static void copy(translator *self, size_t count)
{
    for (; count > 0 && *self->next; count--)
        self->text[self->length++] = *self->next++;
}

static void copy_through(translator *self, char last)
{
    copy(self, strcspn(self->next, (const char[]){last, '\0'}) + 1);
}

static bool comes_next(const translator *self, const char *text)
{
    return strncmp(self->next, text, strlen(text)) == 0;
}

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

static bool replace(translator *self, const char *from, const char *to)
{
    if (!comes_next(self, from))
        return false;
    self->next += strlen(from);
    write_text(self, to);
    return true;
}

static void copy_character(translator *self)
{
    copy(self, 1);
    while (heft_continues_character(*self->next))
        copy(self, 1);
}

static void copy_literal(translator *self)
{
    if (is_one_of(*self->next, "\\^$.|?*+()[]{}-:="))
        write_text(self, "\\");
    copy_character(self);
}

/* ---- Escapes ---- */

/* RE2 folds the case of a category's letters. By a script it means those characters that belong to
 * the script alone, which from PCRE2 10.40 has to be asked for. */
static void translate_property(translator *self)
{
    copy(self, 2);
    if (*self->next != '{') {
        copy(self, 1);
        return;
    }
    copy(self, self->next[1] == '^' ? 2 : 1);
    if (self->groups[self->depth].caseless &&
        (replace(self, "Lu}", "L&}") || replace(self, "Ll}", "L&}")))
        return;
    size_t length = strcspn(self->next, "}:=");
    bool is_script = (length > 2 && !comes_next(self, "Any}")) || comes_next(self, "Yi}");
    if (is_script && self->next[length] == '}' && (PCRE2_MAJOR > 10 || PCRE2_MINOR >= 40))
        write_text(self, "sc:");
    copy_through(self, '}');
}

/* Leaves PCRE2 no room to take the number for a reference to a group. */
static bool translate_octal(translator *self)
{
    size_t count = strspn(self->next + 1, "01234567");
    if (count < 2 && self->next[1] != '0')
        return false;
    replace(self, "\\", "\\o{");
    copy(self, count < 3 ? count : 3);
    write_text(self, "}");
    return true;
}

/* To RE2, a vertical tab is not a space, and "\v" is nothing else. */
static void translate_escape(translator *self, bool in_class)
{
    if (replace(self, "\\s", in_class ? "\\t\\n\\f\\r " : "[\\t\\n\\f\\r ]") ||
        replace(self, "\\S", in_class ? "\\S\\x0b" : "[\\S\\x0b]") ||
        replace(self, "\\v", "\\x0b") || translate_octal(self))
        return;
    if (is_one_of(self->next[1], "pP")) {
        translate_property(self);
    } else if (comes_next(self, "\\x{")) {
        copy_through(self, '}');
    } else if (comes_next(self, "\\x")) {
        copy(self, 2);
        size_t count = strspn(self->next, "0123456789abcdefABCDEF");
        copy(self, count < 2 ? count : 2);
    } else {
        copy(self, 1);
        copy_character(self);
    }
}

static void translate_quotation(translator *self)
{
    while (*self->next && !replace(self, "\\E", "")) {
        self->atom = self->length;
        copy_literal(self);
    }
}

/* ---- Classes ---- */

/* Returns whether it is one character, with which a range can start. */
static bool translate_member(translator *self)
{
    if (comes_next(self, "[:")) {
        size_t name = strspn(self->next + 2, "^abcdefghijklmnopqrstuvwxyz");
        if (strncmp(self->next + 2 + name, ":]", 2) == 0) {
            copy_through(self, ']');
            return false;
        }
    }
    if (*self->next != '\\') {
        copy_literal(self);
        return true;
    }
    bool is_set = is_one_of(self->next[1], "dDsSwWpP");
    translate_escape(self, true);
    return !is_set;
}

/* A bracket that comes first is a member, and so is a hyphen that makes no range. */
static void translate_class(translator *self)
{
    copy(self, self->next[1] == '^' ? 2 : 1);
    do {
        if (translate_member(self) && *self->next == '-' && self->next[1] != ']') {
            copy(self, 1);
            translate_member(self);
        }
    } while (*self->next && *self->next != ']');
    copy(self, 1);
}

/* ---- Groups ---- */

static void enter_group(translator *self)
{
    self->groups[self->depth + 1] = self->groups[self->depth];
    self->depth++;
}

/* For "(?i)" or "(?i:", with `count` characters of flags. */
static void translate_flags(translator *self, size_t count)
{
    const char *letters = self->next + 2;
    if (letters[count] == ':')
        enter_group(self);
    flags *group = &self->groups[self->depth];
    bool sets = true;
    for (size_t i = 0; i < count; i++) {
        if (letters[i] == '-')
            sets = false;
        else if (letters[i] == 'i')
            group->caseless = sets;
        else if (letters[i] == 'm')
            group->multiline = sets;
    }
    copy(self, 2 + count + 1);
}

static size_t named_opening_length(const translator *self)
{
    size_t start = comes_next(self, "(?P<") ? 4 : comes_next(self, "(?<") ? 3 : 0;
    size_t end = start + strcspn(self->next + start, "=!>()");
    return start > 0 && end > start && self->next[end] == '>' ? end + 1 : 0;
}

/* No group captures, so PCRE2 refuses backreferences as RE2 does. */
static void translate_opening(translator *self)
{
    size_t letters = comes_next(self, "(?") ? strspn(self->next + 2, "imsU-") : 0;
    if (comes_next(self, "(?") && is_one_of(self->next[2 + letters], ":)")) {
        translate_flags(self, letters);
        return;
    }
    enter_group(self);
    size_t length = comes_next(self, "(?") ? named_opening_length(self) : 1;
    self->next += length;
    if (length > 0)
        write_text(self, "(?:");
    else
        copy(self, 2);
}

/* ---- Repetition ---- */

/* Zero unless a repetition comes next. A brace that starts none is an ordinary character. */
static size_t repetition_length(const char *text)
{
    if (*text != '{')
        return is_one_of(*text, "*+?");
    size_t end = 1 + strspn(text + 1, digits);
    if (end == 1 || (text[1] == '0' && end > 2))
        return 0;
    if (text[end] == ',')
        end += 1 + strspn(text + end + 1, digits);
    return text[end] == '}' ? end + 1 : 0;
}

/* The DFA matcher keeps a state for each count that "x+" or "x{2,}" has reached, so its states
 * would grow with the subject. It does not count for "x*". */
static void translate_repetition(translator *self, size_t length)
{
    bool is_endless = *self->next == '+' || (length > 1 && self->next[length - 2] == ',');
    if (is_endless && self->atom != NO_ATOM) {
        int64_t size = self->length - self->atom;
        if (!replace(self, "+", "")) {
            copy(self, length - 2);
            replace(self, ",}", "}");
        }
        memcpy(self->text + self->length, self->text + self->atom, (size_t)size);
        self->length += size;
        write_text(self, "*");
    } else {
        copy(self, length);
    }
    self->atom = NO_ATOM;
}

/* ---- Patterns ---- */

/* PCRE2 repeats an assertion only within a group, and its "$" allows a final line break. */
static bool translate_assertion(translator *self)
{
    bool multiline = self->groups[self->depth].multiline;
    return replace(self, "^", "(?:^)") || replace(self, "$", multiline ? "(?:$)" : "(?:\\z)") ||
           replace(self, "\\A", "(?:\\A)") || replace(self, "\\z", "(?:\\z)") ||
           replace(self, "\\b", "(?:\\b)") || replace(self, "\\B", "(?:\\B)");
}

static bool translate_structure(translator *self)
{
    if (*self->next == '(') {
        translate_opening(self);
        return true;
    }
    if (replace(self, ")", ")")) {
        self->depth -= self->depth > 0;
        return true;
    }
    return replace(self, "|", "|") || translate_assertion(self);
}

static void translate_atom(translator *self)
{
    self->atom = self->length;
    if (*self->next == '[')
        translate_class(self);
    else if (*self->next == '\\')
        translate_escape(self, false);
    else if (!replace(self, ".", "."))
        copy_literal(self);
}

const char *heft_translate_pattern(const char *pattern, heft_arena *arena)
{
    size_t size = strlen(pattern) + 1;
    translator self = {
        .next = pattern,
        .text = heft_arena_alloc(arena, size, MOST_GROWTH),
        .atom = NO_ATOM,
        .groups = heft_arena_alloc(arena, size, sizeof(flags)),
    };
    if (!self.text || !self.groups)
        return NULL;
    while (*self.next) {
        size_t repetition = repetition_length(self.next);
        if (repetition > 0)
            translate_repetition(&self, repetition);
        else if (replace(&self, "\\Q", ""))
            translate_quotation(&self);
        else if (translate_structure(&self))
            self.atom = NO_ATOM;
        else
            translate_atom(&self);
    }
    return self.text;
}
