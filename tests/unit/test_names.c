#include <glib.h>

#include "run/names.h"
#include "unit.h"

TEST(a_short_name_has_scopes_but_no_types)
{
    static const char *const names[][2] = {
        {"main", "main"},
        {"halo::exchange", "halo::exchange"},
        {"<module>", "<module>"},
        {"train.<locals>.<lambda>", "train.<locals>.<lambda>"},
        {"Grid<double, 3>::step(std::vector<int> const&) const", "Grid::step"},
        {"void reduce<double, sum<double> >(double&, int)", "reduce"},
        {"std::pair<int, int> const& (anonymous namespace)::pick<int>(int)", "pick"},
        {"Field<float>::operator()(int) const &", "Field::operator()"},
        {"Stream& operator<< <int>(Stream&, List<int> const&)", "operator<<"},
        {"Field::operator->()", "Field::operator->"},
        {"Field::operator bool() const", "Field::operator bool"},
        {"Field::name[abi:cxx11]() const", "Field::name"},
        {"Field::~Field()", "Field::~Field"},
        {"solve(int)::{lambda(int)#1}::operator()(int) const", "solve::{lambda#1}::operator()"},
    };
    for (size_t i = 0; i < LENGTH(names); i++) {
        g_autofree char *shortened = name_shortened(names[i][0]);
        assert_string_equal(shortened, names[i][1]);
    }
}

TEST(any_text_has_a_short_name_that_is_no_longer)
{
    static const char *const parts[] = {"operator", "(", ")",     "<", ">",
                                        "[",        " ", "const", "&", "x"};
    for (int i = 0; i < 20000; i++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (uint64_t left = 1 + random_below(8); left; left--)
            g_string_append(name, parts[random_below(LENGTH(parts))]);
        g_autofree char *exact = g_strdup(name->str);
        g_autofree char *shortened = name_shortened(exact);
        assert_in_range(strlen(shortened), 1, name->len);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {SEEDED(a_short_name_has_scopes_but_no_types),
                                       SEEDED(any_text_has_a_short_name_that_is_no_longer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
