// Lays the page out for paper while it is printed: light, as wide as A4, and with everything unfolded.
"use strict";

// A table that is too wide gets smaller type.
function fitTables() {
    for (const scroll of document.querySelectorAll(".scroll")) {
        scroll.style.fontSize = "";
        for (let size = 95; isPrinting() && size >= 40 && scroll.scrollWidth > scroll.clientWidth; size -= 5)
            scroll.style.fontSize = `${size}%`;
    }
}

function preparePrinting() {
    let folded = [];
    function change(isOn) {
        if (isOn === isPrinting())
            return;
        document.documentElement.toggleAttribute("data-printing", isOn);
        announce("printchange");
        folded = isOn ? [...document.querySelectorAll("details:not([open])")] : folded;
        folded.forEach((details) => { details.open = isOn; });
        fitTables();
        announce("themechange");
    }
    addEventListener("beforeprint", () => change(true));
    addEventListener("afterprint", () => change(false));
}
