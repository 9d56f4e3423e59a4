Por la tarde la mujer vende la casa blanca.
Por la mañana la mujer busca la taza.
Por la tarde el profesor busca un coche azul.
Por la mañana la niña limpia una lámpara negra.
Mi hermana busca el sombrero.
Hoy mi hermana vende un sombrero negro.
Por la mañana la mujer encuentra un barco verde.
Hoy el niño encuentra un coche.
Mi hermana vende la casa verde.
Por la mañana el niño repara una casa verde.
Por la mañana mi hermano encuentra una mesa roja.
Por la mañana la niña encuentra la lámpara.
Mi hermana busca la mesa azul.
Hoy el panadero busca la lámpara.
Hoy el niño compra la silla verde.
Hoy el panadero busca la lámpara verde.
Hoy el panadero compra la casa negra.
Por la tarde mi hermano dibuja una taza.
La niña limpia un coche.
Hoy mi hermana limpia la silla azul.
Hoy nuestro vecino dibuja la bicicleta verde.
Hoy mi hermano busca la lámpara blanca.
Por la tarde el panadero dibuja la casa roja.
Hoy el niño encuentra una bicicleta negra.
Por la mañana el panadero compra una bicicleta verde.
Hoy nuestro vecino repara la silla roja.
El profesor limpia una lámpara verde.
Por la mañana nuestro vecino encuentra un sombrero blanco.
Hoy el niño dibuja el coche verde.
Por la tarde mi hermana compra el sombrero rojo.
